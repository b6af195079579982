"""`make bench`: the default engine beside Silero + CAM++, on the same calls in one run. Needs ../shared.

Prints the tables of docs/accuracy.md. Rendered calls are kept in the folder given, and used again.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import csv
import json
import runpy
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from sayso.audio.clock import RATE
from sayso.audio.files import read_audio
from sayso.audio.pcm import to_pcm
from sayso.engines.catalogue import DEFAULT, Engines
from sayso.evaluation.folder import Folder, Kind
from sayso.evaluation.rates import Estimate, Ranking, resample_people
from sayso.evaluation.scoring import score_folder, scores_of
from sayso.evaluation.summary import ALL_OTHERS, kind_masks
from sayso.schemas.outcomes import Reason, Verdict
from sayso.schemas.template import TEMPLATE, Template
from sayso.training import fusion
from sayso.training.corpus import HELD_OUT, Corpus
from sayso.training.lines import Lines, unit_level
from sayso.vad.recording import find_phrase, warm_up
from tests.agents.cluster import SAYSO
from tests.benchmarks.printing import table
from tests.material import SHARED, run_tool

CONDITIONS = ("quiet", "field", "word")
SETS = {"test": ("--seed", 1), "fit": ("--seed", 2, "--retries"), "calls": ("--seed", 3, "--retries")}
FIGURES = {
    "Impostor EER (%)": (Kind.IMPOSTOR, "eer", 100),
    "Wrong-phrase EER (%)": (Kind.WRONG_PHRASE, "eer", 100),
    "Near-phrase EER (%)": (Kind.NEAR_PHRASE, "eer", 100),
    "minDCF": (ALL_OTHERS, "min_dcf", 1),
}


def scores_in(path, trials):
    with path.open() as file:
        given = {(row["speaker"], row["audio"]): float(row["score"] or "-inf") for row in csv.DictReader(file)}
    return np.array([given[trial.speaker, trial.audio] for trial in trials])


def cost(engine, folder):
    """CPU ms for a call (samples in to verdict out, with its template read afresh) and an enrolment; template bytes."""
    samples = {name: read_audio(folder.path / name) for name in folder.recordings}
    engine.warm_up()
    warm_up()
    started = time.process_time()
    made = {
        speaker: engine.enrol([engine.describe(find_phrase(samples[take]), enrolling=True) for take in takes], 0)
        for speaker, takes in folder.takes.items()
    }
    enrolment = (time.process_time() - started) / len(made)
    stored = {
        speaker: TEMPLATE.encode(template) for speaker, template in made.items() if isinstance(template, Template)
    }
    calls = {trial.audio: trial.speaker for trial in folder.trials if trial.speaker in stored}
    calls |= {take: speaker for speaker in stored for take in folder.takes[speaker]}  # the peer's mean has these too
    started = time.process_time()
    for audio, speaker in calls.items():
        speech = engine.describe(find_phrase(samples[audio]))
        if not isinstance(speech, Reason):
            engine.judge(engine.compare(engine.load(TEMPLATE.decode(stored[speaker])), speech), min_speech_s=0)
    return 1000 * (time.process_time() - started) / len(calls), 1000 * enrolment, max(map(len, stored.values()))


def strangers_refused(results):
    """The share of enrolments refused when an impostor's call stands in for the last take."""
    folder, heard = results.folder, results.heard
    strangers = {trial.speaker: trial.audio for trial in folder.trials if trial.kind is Kind.IMPOSTOR}
    mixed = ([heard[name] for name in (*folder.takes[who][:-1], call)] for who, call in strangers.items())
    return np.mean([not isinstance(results.engine.enrol(takes, 0), Template) for takes in mixed])


def play(results, calibration_for, calls):
    """For each call, a list of trial numbers: its accept if it had one, or else its first verdict."""
    for call in calls:
        calibration = calibration_for[results.folder.trials[call[0]].source]
        found = (results.evidence[number] for number in call)
        verdicts = list(calibration.play(calibration.weigh(one) for one in found if not isinstance(one, Reason)))
        yield max(verdicts, key=lambda verdict: verdict.accepted, default=Verdict.refusal(Reason.NO_SPEECH))


def compare(trials, ours, theirs):
    """Each figure for both, and their ratio with an interval from drawing the same people for both."""
    masks, rankings = kind_masks(trials), (Ranking(ours), Ranking(theirs))
    for name, (kind, figure, scale) in FIGURES.items():
        if kind in masks:
            drawn = [
                [
                    getattr(ranking.curve(weights * masks[Kind.TARGET], weights * masks[kind]), figure)
                    for ranking in rankings
                ]
                for weights in (1, *resample_people(trials, 500))
            ]
            ratio = Estimate.of(drawn[0][0] / drawn[0][1], [(a + 1e-9) / (b + 1e-9) for a, b in drawn[1:]])
            yield (
                name,
                *(f"{scale * value:.{2 if scale > 1 else 3}f}" for value in drawn[0]),
                "{:.2f} ({:.2f}-{:.2f})".format(*ratio),
            )


def shares(kinds, verdicts):
    accepted = np.array([verdict.accepted for verdict in verdicts])
    return {kind: f"{accepted[kinds == kind].mean():.2%}" if kind in kinds else "" for kind in Kind}


def one_microphone(engine):
    """Text-independent EERs of the two embeddings on held-out people who share a microphone, clip against clip."""
    peer, corpus = runpy.run_path(SHARED / "tools" / "run_peer.py")["Peer"](), Corpus(SHARED / "corpus")
    lines = Lines(corpus, np.random.default_rng(0))
    for source in HELD_OUT:
        people, ours, theirs = [], [], []
        for clip in (clip for clip in corpus.clips() if clip.source == source):
            call = lines.plain(np.pad(unit_level(clip.samples), RATE // 2))
            if not isinstance(speech := engine.describe(find_phrase(to_pcm(call, RATE))), Reason):
                people.append(clip.speaker)
                ours.append(speech.arrays["embedding"].array)
                theirs.append(peer.analyse(call)[0])
        pairs = np.triu_indices(len(people), 1)
        same = (np.array(people)[:, None] == people)[pairs]
        curves = (Ranking(np.inner(embeddings, embeddings)[pairs]).curve(same, ~same) for embeddings in (ours, theirs))
        yield source, len(set(people)), *(f"{100 * curve.eer:.1f}" for curve in curves)


def render(work):
    for name, options in SETS.items():
        if not (work / name / CONDITIONS[-1] / "trials.csv").exists():
            run_tool("make_trials.py", work / name, *options)


def main(work):
    render(work)
    engine = Engines()[DEFAULT]
    fitted_on = fusion.score([work / "fit" / condition for condition in CONDITIONS])
    sources = sorted({trial.source for results in fitted_on for trial in results.folder.trials})
    without = {source: fusion.train(fitted_on, source) for source in sources}
    del fitted_on

    figures, shipped, by_source, accepted, costs = [], [], [], [], []
    for condition in CONDITIONS:
        folder, out = Folder.read(work / "test" / condition), work / "out" / condition
        command = [SAYSO, "evaluate", folder.path, "--out", out / "sayso"]
        subprocess.run(
            command, env=os.environ | {"SAYSO_HOME": str(work / "home")}, check=True, stdout=subprocess.DEVNULL
        )
        peer_ms = json.loads(run_tool("run_peer.py", folder.path, out / "peer"))["cpu_ms_per_call"]["total"]
        call_ms, enrolment_ms, size = cost(engine, folder)
        ours, peers = (
            json.loads(run_tool("score_trials.py", folder.path / "trials.csv", out / scores))
            for scores in ("sayso/scores.csv", "peer/peer-dtw.csv")
        )

        results, trials = score_folder(folder, engine, jobs=-1), folder.trials
        verdicts = list(play(results, without, ([number] for number in range(len(trials)))))
        held_out, peer = scores_of(verdicts), scores_in(out / "peer" / "peer-dtw.csv", trials)
        figures += [(condition, *row) for row in compare(trials, held_out, peer)]
        for name, pair in (
            ("Endpoint off by over 200 ms (%)", (ours["endpoints_off"], peers["endpoints_off"])),
            ("CPU per call (ms)", (round(call_ms, 2), peer_ms)),
        ):
            figures.append((condition, name, *pair, f"{pair[0] / pair[1]:.3f}"))
        shipped.append(
            (
                condition,
                *(ours["eer"].get(kind, "") for kind in list(Kind)[1:]),
                ours["min_dcf"],
                ours["accepted"]["target"],
                ours["accepted"]["impostor"],
            )
        )
        refused = f"{len(results.refused)} of {len(folder.takes)}", f"{strangers_refused(results):.0%}"
        costs.append((condition, f"{enrolment_ms:.1f}", f"{size / 1000:.1f}", *refused))

        kinds, origins = np.array([(trial.kind, trial.source) for trial in trials]).T
        for source in np.unique(origins):
            sides = [(kinds == kind) & (origins == source) for kind in (Kind.TARGET, Kind.IMPOSTOR)]
            rates = [f"{100 * Ranking(scores).curve(*sides).eer:.2f}" for scores in (held_out, peer)]
            admitted = sum(verdicts[number].accepted for number in np.flatnonzero(sides[1]))
            by_source.append((condition, source, *rates, f"{admitted} of {sides[1].sum()}"))
        accepted.append((condition, "one try", *shares(kinds, verdicts).values()))

        results, tries = score_folder(Folder.read(work / "calls" / condition), engine, jobs=-1), defaultdict(list)
        for number, trial in enumerate(results.folder.trials):
            if trial.kind in (Kind.TARGET, Kind.IMPOSTOR):
                tries[trial.kind, trial.speaker, trial.caller].append(number)
        ends = play(results, without, tries.values())
        accepted.append((condition, "up to three", *shares(np.array([kind for kind, *_ in tries]), ends).values()))

    table(
        "Each source left out of the fusion in turn",
        ("Condition", "Figure", "Sayso", "Peer", "Ratio (95% interval)"),
        figures,
    )
    table("Accepted, with the source left out of the fusion and the threshold", ("Condition", "Tries", *Kind), accepted)
    table("By source, left out", ("Condition", "Source", "Impostor EER (%)", "Peer", "Impostors accepted"), by_source)
    header = (
        "Condition",
        "Impostor EER",
        "Wrong phrase",
        "Near phrase",
        "minDCF",
        "Targets accepted",
        "Impostors accepted",
    )
    table("`sayso evaluate` with the shipped calibration, which has seen these people (%)", header, shipped)
    table("Enrolment", ("Condition", "CPU (ms)", "Largest template (KB)", "Refused", "With a stranger's take"), costs)
    table("The embedding alone, on any text (EER, %)", ("Source", "People", "Sayso", "Peer"), one_microphone(engine))


if __name__ == "__main__":
    if not SHARED.is_dir():
        sys.exit("the benchmark needs the speech corpus, the peer and their tools in ../shared")
    main(Path(sys.argv[1]))
