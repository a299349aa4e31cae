"""Capitals, negations, stop words and second languages, in the default tokenizer."""

import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import noisyor
from noisyor import NoisyOR
from noisyor.evaluation.report.marking import mark_words
from noisyor.preprocessing.standard import languages, stop_lists
from noisyor.preprocessing.standard.negation import Negation
from noisyor.preprocessing.standard.rules import Rules
from noisyor.preprocessing.standard.spelling import USUAL
from noisyor.preprocessing.text_settings import STANDARD_TEXT
from noisyor.preprocessing.word_filter import WordFilter
from tests.preprocessing.test_standard_tokenizer import FILLER, learned, mixed, tokens

NEGATION = Negation((("not", "not"), ("dont", "not"), ("no", "no")), ("very", "a"), ("good",))
RULES = Rules(True, True, True, ("en",), spelling=USUAL, capitals=("who", "it"), negation=NEGATION)


def written(*patterns, count=400, seed=0):
    """Texts from the patterns in turn, with filler for each `_`."""
    random = np.random.default_rng(seed)
    return [
        " ".join(
            random.choice(FILLER[:60]) if word == "_" else word
            for word in patterns[row % len(patterns)].split()
        )
        for row in range(count)
    ]


def held(vocabulary, text):
    return {vocabulary.words[column] for column in vocabulary.encode(pa.array([text])).words}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("R&D at AT&T, r&d, S&P's M&amp;A", "r&d|at|at&t|r&d|s&p|s|m&a"),
        ("you&me rock&roll A & B Q&Answers x&gt;y", "you|me|rock|roll|a|b|q|answers|x|y"),
        (
            "Who asked the WHO about IT, and who did it?",
            "who|asked|the|WHO|about|IT|and|who|did|it",
        ),
        ("WHO", "WHO"),
        ("UPDATE 2-WHO CDC agree", "update|2|WHO|cdc|agree"),
        ("WHO CARES", "who|cares"),
        ("so I HATE IT a lot", "so|i|hate|it|a|lot"),
        ("Fine. DO IT, NOW", "fine|do|it|now"),
        ("not good, isn’t very good, dont good", "not good|not good|not good"),
        ("It WASN'T a very good one; no good", "it|not good|one|no good"),
        ("not. Good", "not|good"),
        ("it isn't, good", "it|not|good"),
        ("not very, good", "not|very|good"),
        ("not only good, not bad", "not|only|good|not|bad"),
        ("good or not very", "good|or|not|very"),
    ],
)
def test_a_text_gives_its_terms(text, expected):
    assert tokens(text, RULES) == expected.split("|")


def test_rules_that_were_stored_without_the_fields_read_as_they_did():
    stored = Rules(True, True, True, ("de",))
    assert tokens("R&D isn't good, WHO says", stored) == ["r", "d", "good", "who", "says"]
    assert not WordFilter(STANDARD_TEXT, stored).keeps("gut")


PARTS = ["not", "isn't", "very", "good", "WHO", "IT", "R&D", "R&amp;D", "é", ",", ". ", "\n", " "]


@settings(max_examples=30)
@given(st.lists(st.lists(st.sampled_from([*PARTS, *" " * 9])).map("".join), min_size=1))
def test_a_text_reads_alike_in_any_batch_and_where_it_is_marked(texts):
    found = RULES.locate(texts)
    assert [[term for term, _, _ in each] for each in found] == [tokens(t, RULES) for t in texts]


def test_a_term_is_marked_from_its_negation_on():
    causes = {"not good": 0, "WHO": 1, "r&d": 2}
    (parts,) = mark_words(["The WHO’s R&amp;D isn't very good, who says?"], [causes], RULES)
    marked = [part for part in parts if not isinstance(part, str)]
    assert marked == [("WHO", 1), ("R&amp;D", 2), ("isn't very good", 0)]


def test_initials_are_words_and_stress_is_not():
    usual = ["she who _ gave us _ and it was so _ for all", "and so _ is what it was to us _"]
    rare = [
        "the IT _ of the _",
        "it was SO _ for all",
        "_ . THE END OF ALL THAT WAS",
        "it is NOT _",
    ]
    texts = written(*usual * 15, *rare, *["_ in the US _ and the WHO _"] * 5, count=780)
    vocabulary, said = learned(texts, drop_repeats=False, phrases=False)
    assert set(vocabulary.words) - set(FILLER) == {"gave", "end", "IT", "US", "WHO"}
    assert "Words in capitals: 3" in said
    assert held(vocabulary, "Who gave it to us?") == {"gave"}
    listed = learned(texts, drop_repeats=False, extra_stop_words=("Who",))[0]
    assert "WHO" not in listed.columns


def test_initials_are_no_plural_but_are_one_word_with_their_dots():
    texts = written("the _ aid for _", "the _ of AIDS _", "in the U.S. _", "_ the US and _")
    columns = learned(texts, drop_repeats=False)[0].columns
    assert columns["AIDS"] != columns["aid"]
    assert columns["US"] == columns["u.s"]


def test_initials_in_any_alphabet_are_words():
    texts = written("это _ по _ и не в _ как", "новое ПО для _ и на _")
    assert "ПО" in learned(texts, drop_repeats=False, phrases=False)[0].words


@pytest.mark.parametrize(
    ("language", "plain", "negated", "term"),
    [
        ("en", "it is good", ["not good", "isn't good", "wasn't very good", "no good"], "not good"),
        ("en", "we liked", ["not liked", "didn't like"], "not liked"),
        ("de", "das ist gut", ["nicht gut", "nicht sehr gut"], "nicht gut"),
        ("es", "es muy bueno", ["no es bueno", "no es muy buena"], "no bueno"),
        ("fr", "il est bon", ["n'est pas bon", "pas du tout bon"], "pas bon"),
        ("it", "è molto buono", ["non è buono", "non molto buono"], "non buono"),
        ("pt", "é muito bom", ["não é bom", "não muito bom"], "não bom"),
        ("nl", "het is goed", ["niet goed", "niet zo goed"], "niet goed"),
        ("ru", "он хороший", ["не хороший", "не очень хороший"], "не хороший"),
        ("zh", "我很满意", ["不满意", "不是很满意"], "不满意"),
    ],
)
def test_a_common_word_after_a_negation_is_a_term_of_its_own(language, plain, negated, term):
    texts = written(*(f"_ _ , {each} , _" for each in [plain, plain, negated[0], *negated]))
    vocabulary = learned(texts, language=language, drop_repeats=False)[0]
    assert [held(vocabulary, each) for each in negated] == [{term}] * len(negated)
    assert len(held(vocabulary, plain) - {term}) == 1


def test_a_word_that_follows_a_negation_by_chance_stays_itself():
    assert learned(mixed(["not", "the", "of", *FILLER[:10]]))[0].rules.negation is None


def test_a_word_that_is_seldom_negated_stays_itself():
    texts = [*written("_ the refund _", "_ is not good _"), "there was no refund"]
    assert held(learned(texts)[0], "no refund, not good") == {"refund", "not good"}


@pytest.mark.parametrize(
    ("language", "function_words", "content"),
    [
        ("de", "der und nicht wäre", "gut schlecht Zeit Jahr groß neue"),
        ("es", "el que para también", "bueno mal mejor tiempo nuevo día"),
        ("fr", "le dans jamais déjà", "bon cher nouveau gens retour"),
        ("it", "il che non perché", "buono male tempo giorno grande"),
        ("pt", "não que também uma", "bom mal tempo noite novo"),
        ("ru", "и что ещё который", "человек хороший время дом новый"),
        ("sv", "och att inte", "bra god dag stor"),
        ("tr", "ve için değil mi", "iyi iş kaynak"),
        ("id", "yang dan tidak", "baik masalah waktu ibu"),
        ("ms", "yang kerana bahawa", "bank polis ekonomi minyak"),
        ("ur", "کا میں نہیں تھا کیا اپنے", "لوگ ضرورت"),
        ("el", "είναι ότι αυτό όπως δηλαδή επειδή ήταν στους", "καλά αλήθεια"),
        ("ro", "și şi si în după dupa fără aceștia", "bună timp mare"),
        ("fa", "که این برای يك", "خوب بد مردم"),
    ],
)
def test_only_function_words_are_left_out(language, function_words, content):
    texts = mixed([*function_words.split(), *content.split(), *FILLER[:20]], length=5)
    words = learned(texts, language=language, phrases=False, word_forms=False)[0].words
    assert set(words) - set(FILLER) == set(content.lower().split())


def test_every_language_has_a_name_and_a_list_that_holds_its_negations():
    for language in stop_lists.languages():
        name = languages.name_of(language).removesuffix(f" ({language})")
        assert name != language
        assert languages.parse_languages(name) == (language,)
        listed = stop_lists.function_words(language)
        assert len(listed) > 20
        assert set(stop_lists.negations((language,))) <= listed


ENGLISH = ["the war of _ and _ is in the _", "we had a _ with _ for this _", "_ was on my _"]


@pytest.mark.parametrize(
    ("language", "patterns"),
    [
        ("de", ["das _ war nicht mit dem _", "ich habe ein _ und die _"]),
        ("es", ["el _ de los _ es para mi", "una _ que tiene _ por las _"]),
        ("fr", ["le _ est dans les _", "nous avons une _ pour des _"]),
        ("ru", ["это _ и _ для нас", "он был в _ но уже"]),
    ],
)
def test_a_few_texts_in_a_second_language_lose_their_function_words(language, patterns):
    texts = written(*ENGLISH, count=950) + written(*patterns, count=50)
    vocabulary, said = learned(texts, drop_repeats=False, phrases=False)
    assert f"Language: en,{language}," in said
    assert set(vocabulary.words) - set(FILLER) == {"war"}


def test_foreign_names_are_no_second_language():
    names = ["the _ of Charles de la Rue", "Ann van der Berg on _"]
    assert learned(written(*ENGLISH * 5, *names))[0].rules.languages == ("en",)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    subjects = [
        ["WHO", "vaccine", "outbreak", "virus", "clinic"],
        ["IT", "R&D", "router", "server", "laptop"],
        ["isn't good", "cold", "greasy", "bland", "stale"],
        ["good", "fresh", "tasty", "crisp", "warm"],
    ]
    random = np.random.default_rng(0)
    texts = [
        f"We who saw it had the {', and '.join(random.choice(subjects[row % 4], 3, False))} "
        + " ".join(random.choice(FILLER[:60], 2))
        for row in range(600)
    ]
    seeds, folder = [["who"], ["it", "R&D"], ["wasn't good"]], tmp_path_factory.mktemp("model")
    model = NoisyOR([4], seed_words=seeds, settings={"text.drop_repeats": False}, random_state=0)
    model.fit(texts).save(folder)
    return folder


def test_such_terms_seed_name_and_find_the_topics_of_a_saved_model(saved):
    model = noisyor.load(saved)
    for topic, term in enumerate(["WHO", "IT", "not good"]):
        assert term in model.topic_table()["words"][topic][:5]
    queries = {"WHO": 0, "who": 0, "it": 1, "r&d": 1, "Not good": 2, "isn't good": 2, "good": 3}
    assert {query: model.find_topics(query)[0] for query in queries} == queries
    assert model.binarize(["Who is it?", "The WHO is not good"]).sum(axis=1).tolist() == [0, 2]
    stored = json.loads((saved / "model.json").read_text())["rules"]
    assert {"who", "it"} == set(stored["capitals"])


def test_a_negation_that_is_an_earlier_languages_function_word_does_not_negate():
    assert "no" in stop_lists.negations(("en", "pt"))
    assert "no" not in stop_lists.negations(("pt", "en"))
    assert tokens("no good", replace(RULES, negation=None)) == ["no", "good"]
