"""The transplant's measures, on simulated responders."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

from faceprobe.analysis import scores
from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.reader import read_answers
from faceprobe.analysis.metrics import transplants
from faceprobe.config.study import Study
from faceprobe.datasets.pair_lists import read_pairs
from faceprobe.tables.reader import Frame
from support.observers import Ordinary
from support.transplanted import QUESTIONS, Transplanted


def scored(world, *answers, cosines=True):
    given = Frame("", world.world.pairs), [Frame("", pl.concat(answers))]
    return scores.score(
        *given, None, Study(), None, Frame("", world.cosines) if cosines else None
    ).tables


def follows(tables):
    return dict(tables["scorecard"].filter(question="follows_edits")["model", "answer"].rows())


def sample(world, answers, alpha=0.05):
    pairs = read_pairs(Frame("", world.world.pairs))
    [readings] = read_answers([Frame("", answers)], pairs).readings.values()
    found = transplants.effects(pairs, readings, QUESTIONS, world.cosines)
    return found.on(PairSet(pairs, alpha=alpha))


def test_each_responder_gets_its_answers():
    world = Transplanted(Ordinary(200, seed=0))
    tables = scored(world, *(world.answers(m, *nature) for m, nature in world.natures().items()))
    rows = tables["transplants"].filter(part="all")
    shown = rows.filter((pl.col("ci_low") > 0) | (pl.col("ci_high") < 0))
    found = {m: set(shown.filter(model=m)["measure"]) for m in world.natures()}
    assert found == {
        "notices and uses": {"answers_changed", "verdict_shift", "link"},
        "only notices": {"answers_changed"},
        "only uses": {"verdict_shift"},
        "likeness": {"answers_changed", "verdict_shift"},
        "seams": set(),
    }
    assert follows(tables) == dict.fromkeys(found, "no") | {"notices and uses": "yes"}
    shift = rows.filter(model="only uses", measure="verdict_shift")["value"].item()
    assert shift == pytest.approx(-4 * (0.5 - 0.2), abs=0.15)
    changed = rows.filter(model="only notices", measure="answers_changed")["value"].item()
    assert changed == pytest.approx(0.8 * (0.5 - 0.2), abs=0.03)


@pytest.mark.parametrize(("people", "odds"), [(None, True), (20, False)])
def test_a_link_is_seldom_found_in_those_that_have_none(people, odds):
    def any_found(seed):
        world = Transplanted(Ordinary(30, seed, people))
        _, *others = world.natures().values()
        links = (
            transplants.link(sample(world, world.answers("m", *n, odds), 0.05 / 4)) for n in others
        )
        return any(link.ci_low > 0 for link in links)

    assert sum(map(any_found, range(20))) <= 1


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
def test_the_link_is_the_partial_correlation_by_statsmodels():
    world = Transplanted(Ordinary(40, seed=1))
    found = sample(world, world.answers("m", *world.natures()["notices and uses"]))
    terms = np.column_stack([found.beyond_sham("own"), transplants._covariates(found)])
    fit = sm.OLS(-found.beyond_sham("odds"), terms).fit()
    t = fit.tvalues[0]
    assert transplants.link(found).value == pytest.approx(t / (t**2 + fit.df_resid) ** 0.5)


def test_verdicts_stand_in_for_odds_and_refusals_make_no_link():
    world = Transplanted(Ordinary(150, seed=2))
    donor = np.arange(world.n) % 2 == 0
    chance = world.random.normal(0, 2, world.n)
    against = donor & ((world.feature > 0.5) != (chance > 0))
    tables = scored(
        world,
        world.answers("verdicts", *world.natures()["notices and uses"], odds=False),
        world.answers("refuses", world.feature, chance, unread=against),
    )
    assert follows(tables) == {"verdicts": "yes", "refuses": "undecided"}
    assert tables["transplants"].filter(model="refuses", part="all")["value"][-1] > 0.2


def test_a_link_that_cannot_be_measured_is_missing_with_its_reason():
    world = Transplanted(Ordinary(20, seed=3))
    idle = world.answers("m", np.full(world.n, -1), np.zeros(world.n))
    for cosines, reason in (True, "its answers change only as"), (False, "it needs the edits'"):
        row = (
            scored(world, idle, cosines=cosines)["transplants"]
            .filter(model="m")
            .row(-1, named=True)
        )
        assert row["value"] is None
        assert row["reason"].startswith(reason)
