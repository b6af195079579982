"""`make bench-fraud`: the tables of docs/fraud.md. Needs ../shared."""

import itertools
import runpy
import sys
import time
from collections import defaultdict
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import soundfile as sf

from sayso.audio.clock import RATE
from sayso.audio.files import read_audio
from sayso.audio.pcm import to_floats, to_pcm
from sayso.engines.catalogue import DEFAULT, Engines
from sayso.engines.watchlist import Watchlist
from sayso.evaluation.folder import Folder, Kind
from sayso.schemas.speech import Utterance
from sayso.scoring.replay import imprint, is_replay
from sayso.training.corpus import Corpus
from sayso.vad.recording import find_phrase
from tests.benchmarks.printing import table
from tests.benchmarks.side_by_side import CONDITIONS, render
from tests.material import SHARED, file_bytes

CODECS = ("g711", "gsm", "opus", "mp3")
HISTORY = 60
DRAWS = {1: 20, 10: 8, 100: 2, 1000: 1}  # lists of each size that every caller meets


@cache
def tool():
    return SimpleNamespace(**runpy.run_path(SHARED / "tools" / "make_trials.py"))


@cache
def surroundings():
    return sorted((SHARED / "corpus/noise/dev").iterdir()), sorted((SHARED / "corpus/rooms").iterdir())


@cache
def people():
    """For each person who said every word many times, the takes of each word."""
    sources = tool().load_words(SHARED / "corpus" / "dev")
    return [words for source, named in sources.items() if source != "commands" for words in named.values()]


def dial(rng, rough):
    return tool().Line(rng, rough, *surroundings())


def phrases(recordings):
    return [phrase for pcm in recordings if isinstance(phrase := find_phrase(pcm), Utterance)]


def carried(rng, line, speech):
    return to_pcm(line.carry(rng, speech)[0], RATE)


def share(flags):
    return f"{100 * np.mean(flags):.2f}% ({sum(flags)} of {len(flags)})"


def resent(rng, pcm, phrase, codec, *, aloud=False):
    """Through another handset, gain, start and codec, with noise 10 to 25 dB below the speech. `aloud` adds a room."""
    line, samples = dial(rng, rough=True), to_floats(pcm)
    line.codec = "g711" if codec == "mp3" else codec
    line.snr_db = rng.uniform(10, 25) - 20 * np.log10(samples[phrase.start : phrase.end].std() / samples.std())
    line.room = tool().read(rng.choice(surroundings()[1])) if aloud else None
    container, subtype = ("MP3", None) if codec == "mp3" else ("WAV", "ULAW")
    return read_audio(file_bytes(line.carry(rng, samples)[0], RATE, container, subtype))


def caught(rng, calls, *, aloud=False):
    """A replay in which no phrase is found counts as missed, though it could not be accepted."""
    return [
        any(
            is_replay(imprint(replay), [imprint(phrase)])
            for replay in phrases([resent(rng, pcm, phrase, codec, aloud=aloud)])
        )
        for pcm, codec in zip(calls, itertools.cycle(CODECS))
        for phrase in phrases([pcm])
    ]


def flagged(histories):
    """Each call against all the others of its history, earlier or later."""
    imprinted = ([imprint(phrase) for phrase in history] for history in histories)
    return [is_replay(new, all_[:at] + all_[at + 1 :]) for all_ in imprinted for at, new in enumerate(all_)]


def flagged_after_a_long_history(rng, rough):
    """One phrase, 60 times. New calls are spliced from three takes of each word, and the history from the rest."""
    flags = []
    for words in people():
        phrase, quiet = rng.permutation(sorted(words))[:4], dial(rng, rough=False)

        def calls(count, takes, words=words, phrase=phrase, quiet=quiet):
            for _ in range(count):
                chosen = {word: [words[word][takes][rng.integers(len(words[word][takes]))]] for word in phrase}
                yield carried(rng, dial(rng, rough) if rough else quiet, tool().say(rng, chosen, phrase, 0))

        history = [imprint(old) for old in phrases(calls(HISTORY, slice(3, None)))]
        flags += [is_replay(imprint(new), history) for new in phrases(calls(20, slice(3)))]
    return flags


def flagged_pairs_of_words(rng):
    """Every two takes of a word by one person on one line: the hardest fresh calls there are."""
    flags = []
    for words in people():
        line = dial(rng, rough=False)
        for takes in words.values():
            imprints = map(imprint, phrases(carried(rng, line, take) for take in takes))
            flags += [is_replay(one, [other]) for one, other in itertools.combinations(imprints, 2)]
    return flags


def replay_cost(histories):
    usual = [phrase for history in histories for phrase in history if 2.8 < (phrase.end - phrase.start) / RATE < 3.2]
    began = time.process_time()
    imprints = [imprint(phrase) for phrase in usual]
    between = time.process_time()
    pairs = [is_replay(one, [other]) for one, other in itertools.combinations(imprints[:HISTORY], 2)]
    making, comparing = (between - began) / len(usual), (time.process_time() - between) / len(pairs)
    return f"{np.mean([*map(len, imprints)]):.0f}", f"{1e3 * making:.2f}", f"{1e6 * comparing:.0f}"


def strangers(rng, engine, count):
    """One sentence each from people on the training side, since the calls have too few people for a long list."""
    clips = [*{clip.speaker: clip for clip in Corpus(SHARED / "corpus").clips() if not clip.word}.values()]
    sentences = (
        sf.read(clip.file, min(clip.end - clip.start, 4 * RATE), clip.start)[0] for clip in rng.permutation(clips)
    )
    found = (phrase for said in sentences for phrase in phrases([carried(rng, dial(rng, rough=False), said)]))
    return [engine.template([engine.describe(phrase)]) for phrase in itertools.islice(found, count)]


def watch(rng, engine, entries, calls, trials, padding):
    """Lists are filled with other people of the caller's own language first, as those are the most alike."""
    for size, draws in DRAWS.items():
        innocent, listed, spent = [], {True: [], False: []}, 0.0
        for person in sorted({trials[claim].person for claim in entries}) * draws:
            own = [claim for claim in entries if trials[claim].person == person]
            others = rng.permutation([claim for claim in entries if claim not in own])
            others = sorted(others, key=lambda claim, own=own: trials[claim].source != trials[own[0]].source)
            watchlist = Watchlist(engine)
            for number, template in enumerate([*map(entries.get, others), *padding][:size]):
                watchlist.put(str(number), template)
            began = time.process_time()
            innocent += [watchlist.match(call) is not None for claim in own for call in calls[claim]]
            spent += time.process_time() - began
            watchlist.drop(str(size - 1))
            watchlist.put(person, entries[known := rng.choice(own)])
            for claim in own:
                listed[claim == known] += [watchlist.match(call) == person for call in calls[claim]]
        hits = (f"{100 * np.mean(listed[same_phrase]):.0f}%" for same_phrase in (True, False))
        yield size, *hits, share(innocent), f"{1e3 * spent / len(innocent):.2f}"


def main(root):
    rng, engine = np.random.default_rng(0), Engines()[DEFAULT]
    engine.warm_up()
    padding = strangers(rng, engine, max(DRAWS))
    replays, fresh, costs, watched = [], [], [], []
    for condition in CONDITIONS:
        folder = Folder.read(root / condition)
        pcm = {name: read_audio(folder.path / name) for name in folder.recordings}
        targets, later = {}, defaultdict(list)
        for trial in (trial for trial in folder.trials if trial.kind is Kind.TARGET):
            targets[trial.speaker] = trial
            later[trial.speaker].append(trial.audio)
        takes, calls = ({c: phrases(map(pcm.get, named[c])) for c in targets} for named in (folder.takes, later))

        # No two calls of one claim share a word's recording. A person's other phrases often do.
        histories, by_person = [takes[claim] + calls[claim] for claim in targets], defaultdict(list)
        for trial, history in zip(targets.values(), histories, strict=True):
            by_person[trial.person] += history
        long = "" if condition == "word" else share(flagged_after_a_long_history(rng, condition == "field"))
        fresh.append((condition, share(flagged(histories)), long, share(flagged(by_person.values()))))
        some = rng.permutation([name for claim in targets for name in folder.takes[claim] + later[claim]])[:600]
        replays.append((condition, *(share(caught(rng, map(pcm.get, some), aloud=a)) for a in (False, True))))
        if condition != "word":
            costs.append((condition, *replay_cost(histories)))

        takes, calls = ({c: [*map(engine.describe, heard[c])] for c in targets} for heard in (takes, calls))
        for count in (3, 1):
            entries = {claim: engine.template(takes[claim][:count]) for claim in targets if takes[claim]}
            watched += [(condition, count, *row) for row in watch(rng, engine, entries, calls, targets, padding)]

    table("Replays caught", ("Condition", "Re-sent", "Played aloud in a room"), replays)
    header = ("Condition", "Against the claim's other calls", f"Against {HISTORY} calls", "Against all the person's")
    table("Genuine calls flagged", header, fresh)
    print(f"\nPairs of takes of one word flagged: {share(flagged_pairs_of_words(rng))}")
    table("A phrase of 3 s", ("Condition", "Imprint (bytes)", "To make (ms)", "To compare (µs)"), costs)
    header = ("Condition", "Recordings", "Entries", "Same phrase", "Other phrase", "Innocent flagged", "CPU (ms)")
    table("The watchlist", header, watched)


if __name__ == "__main__":
    if not SHARED.is_dir():
        sys.exit("the benchmark needs the speech corpus and its tools in ../shared")
    render(Path(sys.argv[1]))
    main(Path(sys.argv[1]) / "test")
