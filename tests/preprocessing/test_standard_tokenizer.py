"""The default tokenizer: what it drops, joins and parts, and what a model carries of that."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import noisyor
from noisyor import InputError, NoisyOR
from noisyor.evaluation.report.marking import mark_words
from noisyor.preprocessing.bags import tokenise
from noisyor.preprocessing.standard import languages
from noisyor.preprocessing.standard.learning import learn_rules
from noisyor.preprocessing.standard.rules import Rules
from noisyor.preprocessing.text_settings import STANDARD_TEXT
from noisyor.preprocessing.tokenizers import tokens_of
from noisyor.preprocessing.vocabulary import Vocabulary, choose_vocabulary
from tests import corpora

RULES = Rules(True, True, True)
NOTICE = "Copyright {} Quarry Press Limited, all rights reserved worldwide."


def tokens(text, rules=RULES):
    found = tokens_of(pa.array([text]), rules)
    return found.words.take(found.codes).to_pylist()


def learned(texts, **changes):
    settings, said, array = replace(STANDARD_TEXT, **changes), corpora.Listener(), pa.array(texts)
    rules = learn_rules(array, len(texts), settings, said)
    bags, counts = tokenise(array, rules)
    found = choose_vocabulary(
        counts, len(texts), settings, lambda words: words.count_documents([bags]), rules
    )
    return found, " ".join(said.notes)


def mixed(words, count=300, length=9):
    random = np.random.default_rng(0)
    return [" ".join(random.choice(words, length)) for _ in range(count)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('good<br /><br />film <a href="x.html">link</a>', "good film link"),
        ("caf&eacute; &amp; bar&nbsp;none #39;s <script>var x</script>", "café bar none s"),
        ("when a < b and c > d", "when a b and c d"),
        ("RT @someone: see https://t.co/a1B2 #Climate", "see climate"),
        ("mail me@example.org or www.example.org/page now", "mail or now"),
        ("fine\n-- \nAnn Lee, Quarry Press\n", "fine"),
        (f"fine\n{'~' * 30}\nAnn Lee | ann@example.org\nQuarry Press\n{'~' * 30}\n", "fine"),
        (f"Title\n{'=' * 30}\nno address", "title no address"),
        (f"see\nM{'<G>AX' * 12}\nthis", "see this"),
        ("sent Mon, 19 Apr 1993 10:22:05 GMT by hand in May 1993", "sent by hand in may 1993"),
        ("end,start done.Next ÉTÉ Яблоко", "end start done next été яблоко"),
        ("आधुनिक मानक हिन्दी", "आधुनिक मानक हिन्दी"),
        ("我喜欢机器学习", "我 喜欢 机器 学习"),
        ("今日は天気がいいです", "今日 は 天気 が いい です"),
        ("ฉันชอบภาษาไทย", "ฉัน ชอบ ภาษา ไทย"),
    ],
)
def test_a_text_gives_its_words(text, expected):
    assert tokens(text) == expected.split()


def test_each_step_can_be_turned_off():
    assert tokens("a<br>b", Rules(False, True, True)) == ["a", "br", "b"]
    assert "https" in tokens("https://t.co/x", Rules(True, False, True))
    assert tokens("我喜欢机器", Rules(True, True, False)) != tokens("我喜欢机器")


@given(
    st.lists(st.sampled_from([*"aB é.\n<>&;@#'-我喜😀İ", "<br>", "&amp;", "http://x ", "&eacute;"]))
)
def test_a_token_is_found_where_it_stood(parts):
    text = "".join(parts)
    assert [token for token, _, _ in RULES.locate([text])[0]] == tokens(text)
    (marked,) = mark_words([text], [dict.fromkeys(tokens(text), 0)], RULES)
    assert "".join(part if isinstance(part, str) else part[0] for part in marked) == text


def test_a_repeated_notice_goes_in_any_year_and_duplicates_keep_their_words():
    texts = mixed(sorted(set().union(*corpora.THEMES)))
    texts = [
        f"{text}. {NOTICE.format(1990 + n)}" if n % 3 else text for n, text in enumerate(texts)
    ]
    texts += ["Penguins huddle together through the long polar winter nights."] * 20
    vocabulary, said = learned(texts)
    assert "quarry press" in said
    assert not [word for word in vocabulary.words if "quarry" in word]
    assert [word for word in vocabulary.words if "penguins" in word]
    assert [word for word in learned(texts, drop_repeats=False)[0].words if "quarry" in word]


def test_phrases_and_forms_are_joined_and_a_saved_model_reads_alike(tmp_path):
    others = [f"w{a}{b}x" for a in "bcdfghjklm" for b in "bcdfghjklm"]
    texts = mixed([*others, "social security", "tariffs", "tariffs", "tariff", "the", "of"], 900)
    with pytest.warns(UserWarning, match="No topics were found"):  # The words are dealt at random.
        NoisyOR([2], random_state=0).fit(texts).save(tmp_path)
    model = noisyor.load(tmp_path)
    assert set(model.vocabulary_) - set(others) == {"social security", "tariffs"}
    found = model.binarize(["A <b>tariff</b> on Social Security", "social. Security"])
    assert found.sum(axis=1).tolist() == [2, 0]
    plain = learned(texts, phrases=False, word_forms=False)[0].words
    assert set(plain) - set(others) == {"social", "security", "tariff", "tariffs"}


FILLER = [f"w{a}{b}{c}x" for a in "bcdfghjklm" for b in "bcdfghjklm" for c in "bcdfg"]


def about(subjects, count=1500):
    """Each text has some of one subject's terms, in any order, and a little filler."""
    random = np.random.default_rng(0)
    texts = []
    for subject in random.integers(12, size=count):
        terms = [*FILLER[8 * subject : 8 * subject + 8], *subjects.get(subject, [])]
        chosen = [term for term in terms if random.random() < 0.4]
        texts.append(" ".join(random.permutation([*chosen, *random.choice(FILLER[100:], 3)])))
    return texts


def test_forms_are_joined_where_the_word_itself_ends_like_an_inflection():
    groups = ["need needs needed", "sing sings singing", "seed seeds", "see", "animal", "animation"]
    stem = languages.stemmer(("en",))
    stems = [set(map(stem, group.split())) for group in groups]
    assert list(map(len, stems)) == [1] * 6
    assert len(set.union(*stems)) == 6


def test_a_pair_is_joined_only_if_its_words_alone_are_about_other_things():
    apart = learned(about({0: ["crimson tide"], 1: ["crimson"], 2: ["tide"], 3: ["tide"]}))[0]
    assert apart.rules.phrases == (("crimson", "tide"),)
    alike = learned(about({0: ["crimson tide", "tide"]}))[0]
    assert (alike.rules.phrases, alike.rules.collocations) == ((), (("crimson", "tide"),))
    assert {"crimson", "tide"} <= set(alike.words)


def test_three_words_that_are_never_apart_are_one_term():
    assert "fannie mae corp" in learned(about({0: ["fannie mae corp"]}))[0].words


@pytest.mark.parametrize("rate", [0.4, 0.6, 0.8, 0.95, 1])
def test_themes_in_a_fixed_order_make_hardly_any_phrases(rate):
    found = 0
    for seed in range(5):
        random = np.random.default_rng(seed)
        is_on = random.random((1000, 8, 1)) < 0.15
        rows = random.random((1000, 8, 6)) < np.where(is_on, rate, 0.005)
        texts = [
            " ".join([*np.take(FILLER, np.flatnonzero(row)), *random.choice(FILLER[100:], 3)])
            for row in rows
        ]
        found += len(learned(texts, drop_repeats=False)[0].rules.phrases)
    assert found <= 2  # Of 200 pairs of neighbours.


def test_a_collocation_is_one_term_in_a_name_and_older_rules_change_none():
    rules = replace(RULES, collocations=(("health", "care"), ("care", "homes")))
    words = ["care", "insurance", "health", "home", "cost"]
    vocabulary = Vocabulary("standard", tuple(words), None, rules, (("homes", 3),))
    assert vocabulary.as_terms(words, 3) == ["health care", "insurance", "home", "cost"]
    assert vocabulary.as_terms(words, 1) == words
    assert replace(vocabulary, rules=RULES).as_terms(words, 3) == words


def test_a_saved_model_names_a_topic_by_its_collocation(tmp_path):
    texts = about({0: ["crimson tide", "crimson tide", "tide", "tide"]})
    NoisyOR([12], random_state=0).fit(texts).save(tmp_path)
    model = noisyor.load(tmp_path)
    assert "crimson tide" not in model.vocabulary_
    assert [name for name in model.topic_names_ if "crimson tide" in name]


@pytest.mark.parametrize(
    ("code", "function_words", "forms"),
    [
        ("de", "der die das und ist nicht mit", ["zeitung", "zeitungen"]),
        ("fr", "le la les et est dans pour", ["cheval", "chevaux"]),
        ("es", "el la los y que para con", ["empleo", "empleos"]),
        ("ru", "и в не на что это как", ["книга", "книги"]),
    ],
)
def test_the_commonest_words_choose_the_language(code, function_words, forms):
    vocabulary, said = learned(mixed([*function_words.split(), *forms, "xylo"], length=5))
    assert f"Language: {code}, by the commonest words" in said
    assert len(vocabulary.words) == 2
    assert vocabulary.columns[forms[0]] == vocabulary.columns[forms[1]]


def test_a_named_language_stands_and_an_unknown_one_is_refused():
    texts = mixed(["der", "die", "with", "and", "wolf", "lynx"], length=3)
    assert {"with", "wolf"} <= set(learned(texts, language="de", phrases=False)[0].words)
    with pytest.raises(InputError, match="klingon"):
        learned(texts, language="klingon")


def test_the_vocabulary_follows_the_corpus():
    assert [STANDARD_TEXT.most_words(n) for n in (1e4, 4e6, 1e10)] == [5000, 16_000, 100_000]
