"""The `tftext` tokenizer's chunks: tensorflow-text cuts wherever the script changes."""

import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from noisyor.preprocessing.extras import import_tensorflow
from noisyor.preprocessing.unicode_words import words_of

# Japanese's long-vowel mark belongs to no script, and would cut loan words apart. A small
# katakana that only Ainu uses stands in for it meanwhile.
_LONG_VOWEL, _STAND_IN = "\u30fc", "\u31ff"


def script_runs(texts: pa.Array) -> pa.Array:
    """For each text, the list of its runs of one script, in NFKC and case-folded."""
    tensorflow = import_tensorflow()
    import tensorflow_text

    with tensorflow.device("CPU"):
        folded = tensorflow_text.case_fold_utf8(tensorflow.constant(texts.to_pylist(), "string"))
        joined = tensorflow.strings.regex_replace(folded, _LONG_VOWEL, _STAND_IN)
        runs = tensorflow_text.UnicodeScriptTokenizer().tokenize(joined)
    values = pa.array(runs.values.numpy(), pa.binary()).cast(pa.string())
    restored = pc.replace_substring(values, _STAND_IN, _LONG_VOWEL)
    return pa.LargeListArray.from_arrays(runs.row_splits.numpy(), restored)


def words_of_run(run: str) -> tuple[str, ...]:
    """A run of kana is about a word. Other scripts go as in the `unicode` tokenizer."""
    is_kana = run.isalpha() and unicodedata.name(run[0], "").startswith(("HIRAGANA", "KATAKANA"))
    return (run,) if is_kana else words_of(run)
