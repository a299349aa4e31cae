"""Comparisons that hold other columns equal."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from benchmarks.comparisons import confounded
from noisyor import InputError
from noisyor.topics import prevalence
from noisyor.topics.controls import Control
from noisyor.topics.grouping import group_rows
from noisyor.topics.tagged_input import TaggedInput
from tests import corpora
from tests.commands import refused, succeed
from tests.topics.planted_tags import model_of, tagged, words_of


def adjusted(on, by, controls, witnesses=None, n_batches=1):
    random, model = np.random.default_rng(0), model_of(on.shape[1])
    rows = tagged(words_of(on, random), on)
    batches = list(map(rows.take, np.array_split(random.permutation(len(on)), n_batches)))
    found = prevalence.find(
        model,
        TaggedInput(batches, None, np.full(len(on), -1), None, None, None),
        np.arange(len(on)) if witnesses is None else witnesses,
        group_rows(by),
        corpora.Listener(),
        controls=[Control.of(values, name) for name, values in controls.items()],
    )
    return prevalence.as_frame(found, model).set_index(["topic", "group"]).sort_index()


def test_the_effects_and_their_clustered_errors_are_those_of_statsmodels(monkeypatch):
    monkeypatch.setattr("noisyor.topics.tagged_rows._ROWS_AT_ONCE", 100)
    random, n = np.random.default_rng(0), 900
    documents = np.r_[random.integers(150, size=800), 150 + np.arange(100)]
    frame = pd.DataFrame({"shop": random.choice([*"uvwx"], 250)[documents]})
    frame["wave"] = random.integers(5, size=n)
    frame["by"] = np.where(frame["shop"] == "u", "a", random.choice([*"abc"], n))
    on = random.random((n, 4)) < random.uniform(0, 0.8, (250, 4))[documents]
    table = adjusted(on, frame["by"], frame[["shop", "wave"]], documents, 9)
    sizes = frame["by"].value_counts(normalize=True)
    for topic in range(4):
        fit = smf.ols("y ~ 0 + by + shop + C(wave)", frame.assign(y=1.0 * on[:, topic])).fit(
            cov_type="cluster", cov_kwds={"groups": documents}, use_t=True
        )
        for group in "abc":
            row, rest = table.loc[topic, group], sizes.drop(group) / (1 - sizes[group])
            assert row["share"] == pytest.approx(fit.predict(frame.assign(by=group)).mean())
            assert row["unadjusted"] == on[frame["by"] == group, topic].mean()
            gap = {f"by[{group}]": 1} | {f"by[{g}]": -weight for g, weight in rest.items()}
            test = fit.t_test(pd.Series(gap).reindex(fit.params.index, fill_value=0).to_numpy())
            assert row["effect"] == pytest.approx(test.effect[0])
            assert row[["effect_low", "effect_high"]].tolist() == pytest.approx(test.conf_int()[0])


@pytest.mark.parametrize("passages", [1, 4])
def test_a_confounders_effect_goes_a_true_one_stays_and_the_intervals_hold(passages):
    """All the topics follow the shop, and four follow the group too."""
    tables, n, is_true = [], 1500, np.arange(20) < 4
    for seed in range(16):
        random, documents = np.random.default_rng(seed), np.arange(n).repeat(passages)
        shop = random.integers(2, size=n)
        by = 1 * (random.random(n) < 0.25 + 0.5 * shop)
        base = 0.05 + 0.3 * shop[:, None]
        on = (random.random((n, 20)) < base + 0.2 * np.outer(by, is_true))[documents]
        table = adjusted(on, by[documents], {"shop": shop[documents]}, documents).reset_index()
        table["gap"] = 0.2 * is_true[table["topic"]] * (2 * table["group"] - 1)
        tables.append(table.assign(truth=base.mean() + table["gap"].clip(lower=0)))
    table = pd.concat(tables)
    false, true = table.query("gap == 0"), table.query("gap != 0")
    assert false.groupby("group")["unadjusted"].mean().diff()[1] > 0.14
    assert false["listed"].mean() <= 0.01
    assert true["listed"].mean() >= 0.95
    assert 0.92 <= table.eval("low <= truth <= high").mean() <= 0.98
    assert 0.92 <= table.eval("effect_low <= gap <= effect_high").mean() <= 0.98


@pytest.mark.parametrize("n_books", [6, 60])
def test_long_documents_list_nothing_false_and_many_of_them_give_true_intervals(n_books):
    tables = []
    for seed in range(8):
        random, books = np.random.default_rng(seed), np.arange(3000) % n_books
        on = random.random((3000, 30)) < random.uniform(0, 0.3, (n_books, 30))[books]
        tables.append(adjusted(on, books % 2, {"part": random.integers(3, size=3000)}, books))
    table = pd.concat(tables)
    assert table["listed"].mean() <= 0.01
    assert n_books == 6 or 0.92 <= table.eval("low <= 0.15 <= high").mean() <= 0.98


def test_a_number_is_held_equal_along_a_curve_and_a_trend_is_adjusted_too():
    random, n = np.random.default_rng(0), 8000
    price = random.lognormal(size=n)
    bump = np.exp(-(np.log(price) ** 2))
    wave = (4 * bump + random.normal(size=n)).round().clip(0, 4)
    on = random.random((n, 2)) < np.c_[0.05 + 0.5 * bump, 0.1 + 0.08 * wave]
    by_topic = adjusted(on, wave, {"price": price}).groupby("topic")
    assert (by_topic["unadjusted"].last() - by_topic["unadjusted"].first()).min() > 0.25
    assert by_topic["trend_listed"].all().tolist() == [False, True]
    assert by_topic["listed"].any().tolist() == [False, True]


def test_an_effect_that_a_confounder_hides_is_found():
    random, n = np.random.default_rng(0), 6000
    shop = random.integers(2, size=n)
    by = random.random(n) < 0.25 + 0.5 * shop
    on = random.random((n, 1)) < (0.45 - 0.4 * shop + 0.2 * by)[:, None]
    table = adjusted(on, by, {"shop": shop})
    assert abs(table["unadjusted"].diff().iloc[1]) < 0.04
    assert table["listed"].all()


def test_python_and_the_command_adjust_texts_alike(dated, tmp_path):
    model, themes = dated[0], list(map(sorted, corpora.THEMES))
    frame = confounded(themes, 3000, np.random.default_rng(0))
    frame.loc[:9, "shop"] = None
    false, true = (model.find_topics(theme[0])[0] for theme in themes[:2])
    plain = model.prevalence(frame["text"], frame["mood"])
    with pytest.warns(UserWarning, match="10 rows have no shop"):
        table = model.prevalence(frame["text"], frame["mood"], adjust=frame["shop"])
    assert set(plain["topic"][plain["listed"]]) == {false, true}
    assert set(table["topic"][table["listed"]]) == {true}
    assert table["documents"][:2].sum() == 2990

    model.save(tmp_path / "model")
    frame.assign(town=frame["mood"] + "ville").to_csv(tmp_path / "a.csv", index=False)
    command = ["compare", tmp_path / "model", tmp_path / "a.csv", "--by", "mood"]
    result = succeed(*command, "--adjust", "SHOP", "--out", tmp_path / "b.csv")
    assert [model.topic_names_[t] in result.out for t in (false, true)] == [False, True]
    assert ("adjusted for shop" in result.out, "10 rows have no shop" in result.err) == (True, True)
    both = table.merge(pd.read_csv(tmp_path / "b.csv"), on=["topic", "group"])
    for name in ("share", "low", "high", "mentions", "effect"):
        np.testing.assert_allclose(both[f"{name}_x"], both[f"{name}_y"], atol=1e-12)
    assert succeed(*command[:-1], "2", "--adjust=3", "--adjust=3").out == result.out
    assert "cannot be told apart from 'town'" in refused(*command, "--adjust", "town")
    assert "adjust for another" in refused(*command, "--adjust", "Mood")
    assert "no column 'age'" in refused(*command, "--adjust", "age")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adjust": [1, 2] * 60}, "give by too"),
        ({"by": [1, 2] * 60, "adjust": "shop"}, "one value for each text"),
        ({"by": [1, 2] * 60, "adjust": {"shop": [1, 2, 3]}}, "120 texts and 3 values of shop"),
        ({"by": [1] * 120, "adjust": [1, 2] * 60}, "nothing to adjust"),
        ({"by": pd.Categorical(range(120)), "adjust": [1, 2] * 60}, "At most 100 groups"),
    ],
)
def test_what_cannot_be_adjusted_is_refused(dated, options, message):
    with pytest.raises(InputError, match=message):
        dated[0].prevalence(dated[1][:120], **options)
