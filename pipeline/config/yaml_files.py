"""YAML as people write it: no key twice, and words that stay words."""

from typing import Any

import yaml

from noisyor.errors import InputError

_WORDS = {
    "stop_words",
    "extra_stop_words",
    "seed_words",
    "codebook",
    "language",
    "keep",
    "text_column",
    "ignore_columns",
}


class _Loader(yaml.SafeLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        # A few nested aliases can stand for more values than fit in memory.
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("aliases such as *name are not supported")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, value in node.value:
            name = str(key.value)
            if name in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"{name[:40]!r} is given twice", key.start_mark
                )
            seen.add(name)
            if name.rpartition(".")[2] in _WORDS:
                _keep_as_written(value)
        return super().construct_mapping(node, deep)


def _keep_as_written(node: yaml.Node, is_item: bool = False) -> None:
    """YAML would read the words no, on and 1.10 as other things."""
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _keep_as_written(item, True)
    elif isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            _keep_as_written(key, True)
            _keep_as_written(value)
    elif isinstance(node, yaml.ScalarNode) and (is_item or not node.tag.endswith(":null")):
        node.tag = "tag:yaml.org,2002:str"


def parse_yaml(text: str | bytes, place: str, name: str = "") -> Any:
    """`name` is that of the one setting whose value this is."""
    try:
        loader = _Loader(text)
        node = loader.get_single_node()
        if node and name.rpartition(".")[2] in _WORDS:
            _keep_as_written(node)
        return node and loader.construct_document(node)
    # PyYAML lets the last four escape from a value that does not fit its tag, as in `!!bool x`.
    except (
        yaml.YAMLError,
        RecursionError,
        ValueError,
        OverflowError,
        LookupError,
        AttributeError,
        TypeError,
    ) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        line = (
            f", line {mark.line + 1}," if mark and (isinstance(text, bytes) or "\n" in text) else ""
        )
        cause = " ".join(str(problem).split())
        raise InputError(f"{place}{line} is not valid YAML ({cause}); mend it.") from error
