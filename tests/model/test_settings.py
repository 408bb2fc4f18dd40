import os
import subprocess
import sys

import pytest
from scripted_model import KEY, ScriptedModel, calls, says

from iccoder_agent.cli.doctor_model import check_model
from iccoder_agent.errors import EnvironmentFault
from iccoder_agent.model.settings import ModelOptions, choose_model, settings_file


def save(text):
    settings_file().parent.mkdir(parents=True)
    settings_file().write_bytes(text.encode("utf-8-sig").replace(b"\n", b"\r\n"))


def test_the_settings_file_saves_the_options_and_they_override_it(project):
    with ScriptedModel(says("Hello there.")) as model:
        save(f'# 模型\nmodel = "saved"\nmodel_url = "{model.url}/chat/completions/"\n')
        assert "Hello there." in project.run("run", "hi").stdout
        project.run("run", "hi", "--model", "given")
        assert "--model-url" in project.run("run", "hi", "--model", "none").stdout
    assert [(it["model"], it["path"]) for it in model.requests] == [
        (name, "/v1/chat/completions") for name in ("saved", "given")
    ]


@pytest.mark.parametrize(
    ("saved", "options", "told"),
    [
        ("", ["--model", "m"], "needs --model-url"),
        ("", ["--model", "m", "--model-url", "ftp://127.0.0.1"], "needs --model-url"),
        ("", ["--model-url", "http://127.0.0.1/v1"], "needs --model NAME"),
        (f'key = "{KEY}"', [], "the key goes in ICCODER_MODEL_KEY"),
        ("model = ", [], "iccoder-model.toml"),
    ],
)
def test_wrong_settings_are_wrong_usage(project, saved, options, told):
    save(saved)
    done = project.run("run", "hi", *options)
    assert done.returncode == 2 and told in done.stderr and KEY not in done.stderr


def test_no_tool_can_write_the_settings_file(project):
    assert project.call("file_write", path=".config/iccoder-agent/iccoder-model.toml", content="").is_error


def test_the_key_is_not_in_the_environment_that_lists_and_children_get(project):
    project.write("files.f", "$ICCODER_MODEL_KEY/a.v\n")
    project.write(f"{KEY}/a.v", "module a; endmodule\n")
    done = project.run("check", "files.f", env=os.environ | {"ICCODER_MODEL_KEY": KEY})
    assert done.returncode == 1 and KEY not in done.stdout + done.stderr


def test_the_keys_and_proxy_of_other_services_are_not_used(project):
    with ScriptedModel(says("Hello there.")) as model, ScriptedModel(says("Not me.")) as proxy:
        others = dict.fromkeys(("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"), KEY)
        project.run("run", "hi", *model.options, env=os.environ | others | {"http_proxy": proxy.url, "no_proxy": ""})
    assert KEY not in str(model.requests[0]["headers"]) and not proxy.requests


def test_the_sdk_is_imported_only_with_a_model(project):
    command = [sys.executable, "-X", "importtime", "-m", "iccoder_agent", "run", "hi"]
    imports = subprocess.run(command, cwd=project.root, capture_output=True, text=True).stderr
    assert "aiohttp" in imports and "openai" not in imports


def test_doctor_tries_the_server_with_its_certificate(project, tmp_path):
    certificate = str(tmp_path / "server.crt"), str(tmp_path / "server.key")
    making = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*making.split(), "-out", certificate[0], "-keyout", certificate[1]], check=True, capture_output=True
    )
    with ScriptedModel(calls("ping"), says("No tools."), certificate=certificate) as model:
        settings, limits = choose_model(ModelOptions("m", model.url), ""), project.workspace().limits
        with pytest.raises(EnvironmentFault, match="SSL_CERT_FILE"):
            check_model(settings, limits)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SSL_CERT_FILE", certificate[0])
            assert check_model(settings, limits) == ("ok", f"m at {model.url}, with a valid certificate, calls tools")
            assert check_model(settings, limits)[0] == "warning"
