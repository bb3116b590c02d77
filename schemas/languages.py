"""The languages that generated text can be checked for."""

from evalmill.schemas.errors import suggest

_CODES_AND_NAMES = """
af Afrikaans, am Amharic, ar Arabic, az Azerbaijani, be Belarusian, bg Bulgarian, bn Bengali,
bs Bosnian, ca Catalan, cs Czech, cy Welsh, da Danish, de German, el Greek, en English, es Spanish,
et Estonian, eu Basque, fa Persian, fi Finnish, fr French, ga Irish, gl Galician, gu Gujarati,
ha Hausa, he Hebrew, hi Hindi, hr Croatian, hu Hungarian, hy Armenian, id Indonesian, is Icelandic,
it Italian, ja Japanese, ka Georgian, kk Kazakh, km Khmer, kn Kannada, ko Korean, lo Lao,
lt Lithuanian, lv Latvian, mk Macedonian, ml Malayalam, mn Mongolian, mr Marathi, ms Malay,
mt Maltese, my Burmese, ne Nepali, nl Dutch, no Norwegian, pa Punjabi, pl Polish, pt Portuguese,
ro Romanian, ru Russian, si Sinhala, sk Slovak, sl Slovenian, so Somali, sq Albanian, sr Serbian,
sv Swedish, sw Swahili, ta Tamil, te Telugu, th Thai, tl Tagalog, tr Turkish, uk Ukrainian, ur Urdu,
uz Uzbek, vi Vietnamese, yo Yoruba, zh Chinese, zu Zulu
"""
LANGUAGES = dict(entry.split() for entry in _CODES_AND_NAMES.split(","))


def language_code(given: str) -> str:
    """The code of a language that is given by its English name or a tag such as pt-BR."""
    tag = given.strip().lower().replace("_", "-").partition("-")[0]
    for code, name in LANGUAGES.items():
        if tag in (code, name.lower()):
            return code
    raise ValueError(
        f"expected a language's English name or its code, such as German or de, not {given!r}. "
        + suggest(given.title(), LANGUAGES.values())
    )
