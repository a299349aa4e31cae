"""Thai, Lao, Turkish and Korean words, and the libraries' versions that a model records."""

import json
import os
import pickle
import subprocess
import sys
import unicodedata
from contextlib import nullcontext
from dataclasses import replace

import icu4py
import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

import noisyor
from noisyor import NoisyOR
from noisyor.evaluation.report.marking import mark_words
from noisyor.preprocessing.library_versions import doubt_about
from noisyor.preprocessing.standard.rules import Rules
from noisyor.preprocessing.standard.spelling import USUAL
from tests.preprocessing.test_standard_tokenizer import FILLER, learned, mixed, tokens
from tests.preprocessing.test_words import ENGLISH, held, written


def rules_of(*languages):
    return Rules(True, True, True, languages, spelling=USUAL.in_languages(languages))


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("th", "ฉันทำงานที่สำนักงาน", "ฉัน ทำงาน ที่ สำนักงาน"),
        ("th", unicodedata.normalize("NFKC", "กำแพง น้ำตาล"), "กำแพง น้ำตาล"),
        ("th", "น\u0e4d\u0e49\u0e32ตาล \u0e40\u0e40มว", "น้ำตาล แมว"),
        ("th", "อร่อยมากๆ", "อร่อย มาก"),
        ("th", "อร่อยมากกกกนะ หิววว ชอบจ้าาา", "อร่อย มาก นะ หิว ชอบ จ้า"),
        ("th", "ถนนนี้", "ถนน นี้"),
        ("th", "พี่ก้อนขออภัย", "พี่ ก้อน ขออภัย"),
        ("th", "มาสด้าราคาเท่าไหร่", "มาสด้า ราคา เท่าไหร่"),
        ("th", "กาแฟ图书馆ສຳຄັນ", "กาแฟ 图书 馆 ສຳຄັນ"),
        ("en", "ฉันทำงานที่สำนักงาน", "ฉัน ทำงาน ที่ สำนักงาน"),
        ("lo", "ກົດໝາຍສຳຄັນ ເປົ້າຫມາຍ", "ກົດໝາຍ ສຳຄັນ ເປົ້າໝາຍ"),
        ("tr", "Ilık ILIK ılık İzmir İZMİR I\u0307zmir i\u0307zmir", "ılık " * 3 + "izmir " * 4),
        ("tr", "Bursa'nın NATO’ya 2020'de A.B.'nin Konya`da", "bursa nato 2020 a.b konya"),
        ("tr", "dedi 'kedi' ('köpek') diye", "dedi kedi köpek diye"),
        ("ko", "도서관에서 도서관은 도서관의 학생들이 선생님께서", "도서관 " * 3 + "학생 선생님"),
        ("ko", "고양이 고양이가 포도 포도도 회의 회의의", "고양이 고양이 포도 포도 회의 회의"),
        ("ko", "좋았어요 좋은 먹었습니다 추천합니다", "좋다 좋다 먹다 추천"),
        ("ko", "'바다'를 iPhone은 5G에서 그것은", "바다 iphone 5g"),
        ("ko", '"바다"고 "사진"이라며 (도서관)에서', "바다 사진 도서관"),
    ],
)
def test_a_text_gives_whole_words(language, text, expected):
    assert tokens(text, rules_of(language)) == expected.split()


def test_rules_that_were_stored_without_the_fields_read_as_they_did():
    stored = Rules(True, True, True, ("tr", "ko", "th"))
    assert tokens("ILIK Bursa'nın 학생들이", stored) == ["ilik", "bursa", "nın", "학생들이"]
    assert "ทำงาน" not in tokens("ทำงาน", stored)


def test_english_texts_among_turkish_ones_keep_their_own_rules():
    rules = rules_of("tr", "en")
    assert tokens("It's India", rules) == ["it", "s", "india"]
    assert tokens("Irmak'ın suyu", rules) == ["ırmak", "suyu"]


@pytest.mark.parametrize(
    ("language", "text", "word", "shown"),
    [
        ("tr", "IŞIK İçin ILIK Bursa'nın suyu", "bursa", "Bursa"),
        ("tr", "I\u0307yi ama ILIK su", "ılık", "ILIK"),
        ("ko", "그것은 도서관에서 좋았어요", "도서관", "도서관에서"),
        ("ko", "그것은 도서관에서 좋았어요", "좋다", "좋았어요"),
        ("th", "ฉันทำงานที่บ้าน", "ทำงาน", "ทำงาน"),
    ],
)
def test_a_word_is_marked_where_it_stands(language, text, word, shown):
    (parts,) = mark_words([text], [{word: 0}], rules_of(language))
    assert [part for part in parts if not isinstance(part, str)] == [(shown, 0)]


PARTS = ["그것은", "바다", "를", "사진", "I", "ş", "'", "ทำ", "ๆ", "ร์", " ", " ", ". "]


@settings(max_examples=30)
@given(st.lists(st.lists(st.sampled_from(PARTS)).map("".join), min_size=1))
def test_a_text_reads_alike_in_any_batch(texts):
    rules = replace(rules_of("ko", "tr", "th"), phrases=(("바다", "사진"),))
    found = rules.locate(texts)
    assert [[term for term, _, _ in each] for each in found] == [tokens(t, rules) for t in texts]


def test_no_phrase_spans_a_korean_pronoun_or_two_texts():
    rules = replace(rules_of("ko"), phrases=(("바다", "사진"),))
    found = rules.locate(["바다 사진을", "바다 그것은 사진", "바다", "그것은 사진"])
    assert [len(each) for each in found] == [1, 2, 1, 1]


def test_turkish_is_found_and_a_foreign_capital_keeps_its_dot():
    forms = ["Isı", "ISI", "ısı", "Intel", "intel", "Bursa'nın", "Bursa'da", "sınır", "SİNİR"]
    vocabulary, said = learned(mixed([*forms, "ve", "bir", "için", "bu"], length=4), phrases=False)
    assert "Language: tr," in said
    found = [held(vocabulary, word) for word in ["ISI", "INTEL", "Bursa'ya", "SINIR", "Sinir"]]
    assert found == [{"ısı"}, {"intel"}, {"bursa"}, {"sınır"}, {"sinir"}]
    assert len(vocabulary.words) == 5


def test_a_korean_noun_with_its_particles_is_one_word():
    nouns = ["도서관", "음식", "물", "방", "가격", "직원"]
    forms = [noun + particle for noun in nouns for particle in ("", "이", "을", "에서는", "도")]
    vocabulary, said = learned(mixed(forms, length=3))
    assert "Language: ko, by the letters" in said
    assert set(vocabulary.words) == set(nouns)
    assert "kiwipiepy" in dict(vocabulary.versions)
    assert "kiwipiepy" not in dict(learned(written(*ENGLISH))[0].versions)


def test_a_thai_word_that_the_dictionary_lacks_is_joined_again():
    loans, known = ["กลูเตน", "ลาซาด้า"], ["อาหาร", "โรงแรม", "ราคา", "กาแฟ", "ห้อง", "ภาษา"]
    assert all(len(tokens(word, rules_of("th"))) > 1 for word in loans)
    texts = [text.replace(" ", "และ", 2) for text in mixed([*loans, *known], length=4)]
    assert set(learned(texts, phrases=False)[0].words) == {*loans, *known}


def test_thai_particles_and_pronouns_are_no_words():
    nouns = ["กาแฟ", "โรงแรม", "ราคา", "อาหาร"]
    grammar = ["นะคะ", "หน่อย", "คับ", "มึง", "เท่าไหร่", "แบบนี้", "และ", "ที่"]
    vocabulary = learned(mixed([*nouns, *grammar], length=4), phrases=False)[0]
    assert set(vocabulary.words) == set(nouns)
    assert "pythainlp" in dict(vocabulary.versions)
    assert "pythainlp 1.0" in doubt_about((("pythainlp", "1.0"),), vocabulary.words)


def test_reading_thai_leaves_the_users_home_and_variables_alone(tmp_path):
    program = (
        "import os; from noisyor.preprocessing.standard.thai import thai_words_of as words;"
        "print(len(words('กาแฟอร่อย')), [name for name in os.environ if 'THAINLP' in name])"
    )
    variables = {name: value for name, value in os.environ.items() if "THAINLP" not in name}
    variables["HOME"] = str(tmp_path)
    assert subprocess.check_output([sys.executable, "-c", program], env=variables) == b"2 []\n"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("tokenizer", ["standard", "unicode"])
def test_a_model_records_its_libraries_and_warns_of_one_that_differs(tokenizer, tmp_path):
    texts = mixed(["图书馆", "学生", "老师", *FILLER[:5]], 100, 3)
    texts += mixed(["医院", "医生", "手术", *FILLER[5:10]], 100, 3)
    with pytest.warns(UserWarning, match="pairs") if tokenizer == "unicode" else nullcontext():
        NoisyOR([2], tokenizer=tokenizer, random_state=0).fit(texts).save(tmp_path)
    stored = json.loads((tmp_path / "model.json").read_text())
    expected = {"unicodedata": unicodedata.unidata_version, "regex": regex.__version__}
    expected |= {"icu": icu4py.icu_version} if tokenizer == "standard" else {}
    assert stored["versions"] == expected
    noisyor.load(tmp_path).save(tmp_path / "again")
    assert json.loads((tmp_path / "again/model.json").read_text())["versions"] == expected
    (tmp_path / "model.json").write_text(json.dumps(stored | {"versions": {"icu": "50.1"}}))
    with pytest.warns(UserWarning, match=rf"icu 50\.1 \(here {icu4py.icu_version}\)"):
        pickled = pickle.dumps(noisyor.load(tmp_path))
    with pytest.warns(UserWarning, match=r"icu 50\.1"):
        pickle.loads(pickled)


def test_only_a_library_that_decides_some_word_is_doubted():
    earlier = (("unicodedata", "5.0"), ("regex", "1"), ("icu", "50"), ("later", "1"))
    assert doubt_about(earlier, ["cafe", "café", "яблоко"]) is None
    doubt = doubt_about(earlier, ["\U0001e922\U0001e923"])  # Adlam, of 2016.
    assert "unicodedata 5.0" in doubt
    assert "icu" not in doubt
