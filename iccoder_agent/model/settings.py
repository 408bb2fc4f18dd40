"""Which model is meant: by the options, else by the user's own settings file. Never by a workspace file."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import msgspec
from platformdirs import user_config_path
from yarl import URL

from iccoder_agent.backend.address import http_url
from iccoder_agent.backend.masking import Secrets
from iccoder_agent.errors import IccoderError, UsageError
from iccoder_agent.workspace import text
from iccoder_agent.workspace.protection import MODEL_SETTINGS_FILE
from iccoder_agent.workspace.settings import MODEL_CONTEXT, MODEL_KEY, MODEL_STEPS, NO_MODEL

BYTES_PER_TOKEN = 3  # Low for English and about right for Verilog and Chinese, so estimates err on the safe side.

Count = Annotated[int, msgspec.Meta(gt=0)]


class ModelOptions(msgspec.Struct, rename="kebab", forbid_unknown_fields=True):
    model: str | None = None
    model_url: str | None = None
    model_context: Count | None = None
    model_steps: Count | None = None


@dataclass(frozen=True)
class ModelSettings:
    name: str
    url: URL = field(repr=False)
    key: str = field(default="", repr=False)
    context: int = MODEL_CONTEXT  # Tokens.
    steps: int = MODEL_STEPS  # Replies in one turn.

    @property
    def server(self) -> str:
        return str(self.url.with_user(None).with_query(None).with_fragment(None)).rstrip("/")

    @property
    def secrets(self) -> Secrets:
        return Secrets.of(self.key, [self.url])


def settings_file() -> Path:
    return user_config_path("iccoder-agent") / MODEL_SETTINGS_FILE


def choose_model(given: ModelOptions, key: str) -> ModelSettings | None:
    if given.model == NO_MODEL:
        return None
    saved = _saved()
    name, address = given.model or saved.model, given.model_url or saved.model_url
    if not name and not address:
        return None
    if not name:
        raise UsageError("--model-url needs --model NAME, the model's name on that server.")
    if not address or not (url := http_url(address)):
        raise UsageError("--model needs --model-url with the server's base, such as http://127.0.0.1:11434/v1.")
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{MODEL_KEY} holds a line break or a character that HTTP cannot carry; set it again.")
    base = url.with_path(url.path.rstrip("/").removesuffix("/chat/completions"), keep_query=True)
    context = given.model_context or saved.model_context or MODEL_CONTEXT
    return ModelSettings(name, base, key, context, given.model_steps or saved.model_steps or MODEL_STEPS)


def _saved() -> ModelOptions:
    path = settings_file()
    if not path.is_file():
        return ModelOptions()
    try:
        fields = tomllib.loads(text.decode(path.read_bytes(), path.name))
        return msgspec.convert(
            {name.replace("_", "-"): value for name, value in fields.items()}, ModelOptions, strict=False
        )
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, IccoderError) as error:
        known = ", ".join(ModelOptions.__struct_encode_fields__)
        raise UsageError(f"{path}: {error}. It takes {known}; the key goes in {MODEL_KEY}.") from None
