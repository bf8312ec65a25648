"""What tokens cost: the settings first, then the list that ships in genai-prices. Nothing is fetched."""

from contextlib import suppress

from orchestrator.core.settings import Settings
from orchestrator.core.usage import Usage

_VENDORS = {"anthropic": "anthropic", "claude-code": "anthropic", "openai": "openai", "codex": "openai"}
# The dearest rate for writing to a five-minute cache, so that a budget errs on the safe side.
_CACHE_WRITE = 1.25
# Of the usual price, on OpenAI's flex tier.
FLEX_SHARE = 0.5
# Some models cost more a token in a request above 128,000 tokens. A sum of many requests is priced below that.
_ORDINARY_REQUEST_TOKENS = 100_000


def price(settings: Settings, backend: str, model: str | None, usage: Usage) -> float | None:
    """US dollars, or None if the model's price is unknown."""
    if model is None:
        return None
    if own := settings.prices.get(model):
        read = own.input if own.cache_read is None else own.cache_read
        write = own.input * _CACHE_WRITE if own.cache_write is None else own.cache_write
        plain = usage.input_tokens * own.input + usage.output_tokens * own.output
        return (plain + usage.cache_read_tokens * read + usage.cache_write_tokens * write) / 1e6

    import genai_prices

    parts = 1 if backend in ("anthropic", "openai", "litellm") else usage.tokens // _ORDINARY_REQUEST_TOKENS + 1
    read, write = usage.cache_read_tokens // parts, usage.cache_write_tokens // parts
    part = genai_prices.Usage(
        input_tokens=usage.input_tokens // parts + read + write,
        output_tokens=usage.output_tokens // parts,
        cache_read_tokens=read,
        cache_write_tokens=write,
    )
    vendor, name = _listed_as(backend, model)
    with suppress(LookupError):
        listed = genai_prices.calc_price(part, name, provider_id=vendor)
        if listed.model_price.input_mtok is not None:  # An entry without rates would come out as free.
            return float(listed.total_price) * parts
    return None


def context_window(backend: str, model: str) -> int | None:
    """The most tokens that a listed model reads at once."""
    import genai_prices

    vendor, name = _listed_as(backend, model)
    with suppress(LookupError):
        return genai_prices.calc_price(genai_prices.Usage(), name, provider_id=vendor).model.context_window
    return None


def _listed_as(backend: str, model: str) -> tuple[str | None, str]:
    if backend not in _VENDORS and "/" in model:
        vendor, name = model.split("/", 1)
        return vendor, name
    return _VENDORS.get(backend), model
