const EVERY_MS = 2000;

/** Runs `task` over and over until `signal` aborts: one at a time, and never while the tab is hidden.
 *  Gives a function that cuts the present wait short. */
export function poll(task, signal) {
  let timer;
  let running = false;
  let hurried = false;

  async function run() {
    clearTimeout(timer);
    hurried = running;
    if (running || signal.aborted || document.hidden) return;
    running = true;
    try {
      await task();
    } finally {
      running = false;
      timer = setTimeout(run, hurried ? 0 : EVERY_MS);
    }
  }

  document.addEventListener("visibilitychange", run, { signal });
  run();
  return run;
}
