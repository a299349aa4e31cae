"""Words that the public stop lists hold, though a corpus may well be about them."""

_BY_LANGUAGE = {
    "de": "gott ordnung recht rechte mensch menschen mann mittel",
    "es": "acuerdo cuenta embargo empleo estado estados pais trabajar trabajo valor verdad",
    "fr": "droite essai force mine naturel naturelle parole pièce sein valeur voie état",
    "it": "ansa citta città comprare consiglio forza futuro gruppo mondo paese stato stati vita",
    "pt": "apoio conselho direita estado grupo obra povo sistema trabalhar trabalho valor viagem",
    "ru": "белый вода война глаз голова голос город дверь деньги дорога друг душа жена женщина "
    "жизнь земля книга комната лицо любить мать машина мира москва народ нога ночь окно отец "
    "плечо правда работа работать ребенок россия рука русский свет сила советский стол страна "
    "товарищ улица",
}
SUBJECTS = {language: frozenset(words.split()) for language, words in _BY_LANGUAGE.items()}
