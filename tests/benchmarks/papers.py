"""`make papers`: our versions of the two papers' tables and figures. Needs ../shared.

Prints the tables of docs/papers.md and draws its figures. Arguments: the folder of rendered calls, the folder for
the figures, and perhaps the names of the parts to run.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import csv
import dataclasses
import math
import sys
import tempfile
from functools import cache, cached_property
from pathlib import Path

import msgspec
import numpy as np

from sayso.audio.clock import to_seconds
from sayso.audio.files import read_audio
from sayso.engines import names
from sayso.engines.catalogue import DEFAULT, shipped
from sayso.evaluation.calibrating import Scored, fit
from sayso.evaluation.folder import Kind
from sayso.evaluation.identification import identification_curves, search
from sayso.evaluation.phrases import Phrases
from sayso.evaluation.rates import Estimate, Ranking, resample_people
from sayso.evaluation.report import new_axes, thinned, to_svg
from sayso.evaluation.scoring import scores_of
from sayso.evaluation.summary import kind_masks
from sayso.keys import commitment, vector
from sayso.schemas.outcomes import Reason
from sayso.schemas.speech import Evidence
from sayso.training import fusion, small_vad
from sayso.training.corpus import Corpus
from sayso.vad import detectors, small
from sayso.vad.recording import find_phrase
from tests.benchmarks.printing import table
from tests.benchmarks.side_by_side import CONDITIONS, render
from tests.material import SHARED

VAD_CALLS = 300
TOLERANCES = np.linspace(0, 1, 11)


def percent(share, digits=1):
    return f"{100 * share:.{digits}f}"


class Run:
    """One engine on one folder, with its shipped calibration."""

    def __init__(self, results):
        verdicts, self.trials = results.verdicts(), results.folder.trials
        self.scores, self.kinds = scores_of(verdicts), kind_masks(self.trials)
        self.accepted = np.array([verdict.accepted for verdict in verdicts])

    def curve(self, kind=Kind.IMPOSTOR):
        return Ranking(self.scores).curve(self.kinds[Kind.TARGET], self.kinds[kind])

    @cached_property
    def interval(self):
        ranking, sides = Ranking(self.scores), (self.kinds[Kind.TARGET], self.kinds[Kind.IMPOSTOR])
        drawn = [ranking.curve(*(weights * side for side in sides)).eer for weights in resample_people(self.trials)]
        return "{} ({}-{})".format(*map(percent, Estimate.of(self.curve().eer, drawn)))

    def share(self, kind, digits=1):
        return percent(self.accepted[self.kinds[kind]].mean(), digits)


@cache
def phrases(folder):
    return Phrases.read(folder)


@cache
def run(folder, name):
    return Run(phrases(folder).enrol(shipped(name)).results())


def labelled_calls(folder):
    with (folder / "calls.csv").open() as file:
        rows = list(csv.DictReader(file))
    chosen = (rows[number] for number in np.random.default_rng(0).permutation(len(rows))[:VAD_CALLS])
    return [(read_audio(folder / r["audio"]), float(r["speech_start_s"]), float(r["speech_end_s"])) for r in chosen]


def endpoints_off(calls, vad):
    """The share of calls with no phrase found, or an end of it over 200 ms from the truth."""
    found = ((find_phrase(pcm, vad=vad), start, end) for pcm, start, end in calls)
    off = [
        isinstance(phrase, Reason)
        or max(abs(to_seconds(phrase.start) - start), abs(to_seconds(phrase.end) - end)) > 0.2
        for phrase, start, end in found
    ]
    return percent(np.mean(off))


def vads(work, figures, features=tuple(small.FEATURES), trials="test"):
    calls = {condition: labelled_calls(work / trials / condition) for condition in CONDITIONS}
    rows = ((f"`{name}`", *(endpoints_off(made, name) for made in calls.values())) for name in detectors.NAMES)
    table("Endpoints off by over 200 ms (%)", ("VAD", *CONDITIONS), rows)
    words = small_vad.labelled_calls(Corpus(SHARED / "corpus"), np.random.default_rng(1))

    def grid(folder):
        for frame_ms in small.FRAMES_MS:
            seen = {name: small_vad.examples(words, name, frame_ms) for name in features}
            for shape in small.SHAPES:
                paths = {name: Path(folder) / f"{name}-{frame_ms}-{shape}.json" for name in features}
                for name, path in paths.items():
                    path.write_bytes(msgspec.json.encode(small_vad.train(seen[name], name, frame_ms, shape)))
                yield frame_ms, shape, *(endpoints_off(calls["word"], str(path)) for path in paths.values())

    with tempfile.TemporaryDirectory() as folder:
        table("The same for small networks, on `word`", ("Frame (ms)", "Shape", *features), grid(folder))


def thesis(work, figures):
    quiet = work / "test" / "quiet"

    def by_states(name):
        runs = [run(quiet, f"{name}-s{states}") for states in names.STATES]
        closed, opened = zip(*(identification_curves(one.trials, one.scores) for one in runs), strict=True)
        groups = [
            [percent(curve.eer) for curve in curves] for curves in ([one.curve() for one in runs], closed, opened)
        ]
        return f"`{name}`", *map(" / ".join, [*groups, [one.share(Kind.IMPOSTOR, 2) for one in runs]])

    header = ("Engine", "Verification", "Identification", "Open set", "Impostors accepted")
    table("EER on `quiet` with 3 / 5 / 7 states (%)", header, map(by_states, (*names.COMMON, *names.SDFCC)))
    for name in ("lpc12", "mfcc", "ceps12", names.RECIPES["sdfcc"].features):
        curve = thinned(run(quiet, f"{name}-s7").curve())
        axes = new_axes(f"{name}, on quiet", "Threshold (log-likelihood ratio)", "Rate (%)")
        axes.plot(curve.thresholds, 100 * curve.misses, label="FRR")
        axes.plot(curve.thresholds, 100 * curve.false_accepts, ":", label="FAR")
        axes.axvline(curve.eer_threshold, color="black", linewidth=0.7, label="EER")
        axes.axvline(curve.oer_threshold, color="grey", linewidth=0.7, linestyle="--", label="OER")
        axes.set(xlim=(-10, 8))
        (figures / f"threshold-{name.partition('-')[0]}.svg").write_text(to_svg(axes))


def conditions(work, figures):
    def row(name):
        same = names.calibrated_as(name)
        runs = [run(work / "test" / condition, same) for condition in CONDITIONS]
        cells = (
            [percent(one.curve().eer) for one in runs],
            [percent(one.curve(Kind.WRONG_PHRASE).eer) for one in runs],
            [one.share(Kind.TARGET, 0) for one in runs],
            [one.share(Kind.IMPOSTOR, 2) for one in runs],
        )
        return f"`{name}`", *map(" / ".join, cells)

    header = ("Engine", "Impostor EER", "Wrong-phrase EER", "Targets accepted", "Impostors accepted")
    engines = (DEFAULT, "sdfcc", *names.COMMON, "moments", "moments-mixed")
    table("quiet / field / word, one try (%)", header, map(row, engines))
    interval = run(work / "test" / "quiet", names.calibrated_as("sdfcc")).interval
    table("`sdfcc` on `quiet`", ("Impostor EER (%), with its 95% interval",), [(interval,)])


def naseer(work, figures):
    def cases(name):
        one = run(work / "test" / "word", name)
        passed = one.scores >= one.curve().eer_threshold
        right = (passed[one.kinds[Kind.TARGET]], *(~passed[one.kinds[k]] for k in (Kind.WRONG_PHRASE, Kind.IMPOSTOR)))
        return f"`{name}`", *(f"{percent(found.mean())} of {len(found)}" for found in right)

    header = ("Engine", "Same person and word: accepted", "Another word: rejected", "Another person: rejected")
    table(
        "Naseer's cases on `word`, at the EER threshold (%)", header, map(cases, ("moments", "moments-mixed", DEFAULT))
    )


def identification(work, figures):
    def rows():
        for name, condition, as_if in (
            *((DEFAULT, condition, 0) for condition in CONDITIONS),
            (DEFAULT, "quiet", 100_000),
            *((name, "quiet", 0) for name in ("sdfcc", *names.MOMENTS)),
        ):
            enrolled, *shares = search(phrases(work / "test" / condition).enrol(shipped(name)), as_if)
            yield f"`{name}`", condition, f"{enrolled}, as if {as_if:,}" if as_if else enrolled, *map(percent, shares)

    header = ("Nearest signature", "Shortlisted", "Ranked first", "Named", "Misnamed", "Strangers named")
    table("Identification (%)", ("Engine", "Condition", "Enrolled", *header), rows())


def with_sdfcc(work, figures):
    """The default engine's fusion, fitted with and without SDFCC's measures."""
    default, added = shipped(DEFAULT), ("fit", "hmm_voice", "own_fit")

    def joined(folder):
        ours, theirs = (phrases(folder).enrol(engine).results() for engine in (default, shipped("sdfcc")))
        evidence = [
            Evidence(one.model, one.quality, one.measures | {f"sdfcc_{name}": other.measures[name] for name in added})
            if isinstance(one, Evidence)
            else one
            for one, other in zip(ours.evidence, theirs.evidence, strict=True)
        ]
        return dataclasses.replace(ours, evidence=evidence)

    scored = Scored.of([joined(work / "fit" / condition) for condition in CONDITIONS])
    tests, terms = [joined(work / "test" / condition) for condition in CONDITIONS], default.matcher.terms

    def row(name, voice):
        found = fit(scored, fusion.blank(default.model), terms._replace(voice=voice), fusion.FAR)
        engine = dataclasses.replace(default, calibration=found.calibration)
        runs = [Run(dataclasses.replace(results, engine=engine)) for results in tests]
        accepted, calls = found.accepted[Kind.TARGET]
        return name, *(percent(one.curve().eer, 2) for one in runs), percent(accepted / calls)

    rows = (row("Without", terms.voice), row("With", (*terms.voice, *(f"sdfcc_{name}" for name in added))))
    table("SDFCC in the default fusion: impostor EER (%)", ("SDFCC", *CONDITIONS, "Customers accepted, held out"), rows)


def unique_vector(work, figures):
    heard = phrases(work / "test" / "quiet")
    folder, kinds = heard.folder, kind_masks(heard.folder.trials)
    places = {name: vector.maxima(found) for name, found in heard.found.items() if not isinstance(found, Reason)}
    takes = {who: [places[take] for take in made] for who, made in folder.takes.items() if set(made) <= places.keys()}
    rates = []
    for tolerance in TOLERANCES:
        grids = {who: vector.Quantiser.fit(made, tolerance) for who, made in takes.items()}
        own = {who: grids[who].vector(np.mean(made, 0)) for who, made in takes.items()}
        same = np.array(
            [
                t.speaker in own and t.audio in places and grids[t.speaker].vector(places[t.audio]) == own[t.speaker]
                for t in folder.trials
            ]
        )
        trained = np.mean([grids[who].vector(take) != own[who] for who, made in takes.items() for take in made])
        rates.append((trained, 1 - same[kinds[Kind.TARGET]].mean(), same[kinds[Kind.IMPOSTOR]].mean()))
    rows = [
        (f"{t:.1f}", *map(percent, found), f"{-math.log2(found[2]):.1f}")
        for t, found in zip(TOLERANCES, rates, strict=True)
    ]
    table("The unique vector on `quiet` (%)", ("Tolerance", "FRR, own takes", "FRR", "FAR", "Bits"), rows[::2])
    axes = new_axes("The unique vector, on quiet", "Tolerance", "Rate (%)")
    axes.plot(TOLERANCES, 100 * np.array(rates), label=["FRR, own takes", "FRR", "FAR"])
    (figures / "key-tolerance.svg").write_text(to_svg(axes))


def voice_key(work, figures):
    """The code opens exactly when no more bits are wrong than it corrects, so the bits are counted."""
    engine, rows = shipped(DEFAULT), []
    for condition in CONDITIONS:
        enrolled = phrases(work / "test" / condition).enrol(engine)
        trials, kinds = enrolled.folder.trials, kind_masks(enrolled.folder.trials)
        calls = {name: engine.signature(s) for name, s in enrolled.heard.items() if not isinstance(s, Reason)}
        owners = {who: engine.signature(template) for who, template in enrolled.templates.items()}
        places = {who: commitment.surest_places(embedding) for who, embedding in owners.items()}

        def wrong_bits(who, embedding, owners=owners, places=places):
            return np.sum(
                commitment.voice_bits(embedding, places[who]) != commitment.voice_bits(owners[who], places[who])
            )

        wrong = np.array(
            [
                wrong_bits(t.speaker, calls[t.audio]) if t.speaker in owners and t.audio in calls else np.nan
                for t in trials
            ]
        )
        opened, impostors = wrong <= commitment.CORRECTED, wrong[kinds[Kind.IMPOSTOR]] / commitment.BITS
        far, mean = opened[kinds[Kind.IMPOSTOR]].mean(), np.nanmean(impostors)
        freedom = mean * (1 - mean) / np.nanvar(impostors)  # Daugman's count of independent bits
        # A thief with the commitment tries every other person's call, whatever its phrase.
        caller, person = {t.audio: t.caller for t in trials}, {t.speaker: t.person for t in trials}
        pool = [(caller[name], embedding) for name, embedding in calls.items() if name in caller]
        broken = [
            any(by != person.get(who) and wrong_bits(who, embedding) <= commitment.CORRECTED for by, embedding in pool)
            for who in owners
        ]
        rates = percent(1 - opened[kinds[Kind.TARGET]].mean()), percent(far, 2)
        other = percent(opened[kinds[Kind.WRONG_PHRASE]].mean())
        rows.append((condition, *rates, other, f"{-math.log2(far):.1f}", f"{freedom:.0f}", percent(np.mean(broken))))
    header = (
        "Condition",
        "FRR",
        "FAR",
        "Own voice, other phrase",
        "Bits",
        "Independent bits",
        "Opened by some other call",
    )
    table("The fuzzy commitment's voice part (%)", header, rows)


PARTS = (thesis, conditions, naseer, identification, with_sdfcc, unique_vector, voice_key, vads)

if __name__ == "__main__":
    if not SHARED.is_dir():
        sys.exit("the tables need the speech corpus and its tools in ../shared")
    work, figures = map(Path, sys.argv[1:3])
    if unknown := set(sys.argv[3:]) - {part.__name__ for part in PARTS}:
        sys.exit(f"there is no part {min(unknown)}; choose from {', '.join(part.__name__ for part in PARTS)}")
    render(work)
    figures.mkdir(parents=True, exist_ok=True)
    for part in PARTS:
        if part.__name__ in sys.argv[3:] or not sys.argv[3:]:
            part(work, figures)
