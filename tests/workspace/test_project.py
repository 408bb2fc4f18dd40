import pytest

from iccoder_agent.errors import UsageError
from iccoder_agent.workspace.project import Project, load_project


def test_no_file_means_defaults(project):
    assert load_project(project.workspace()) == Project()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
def test_settings_as_saved(project, encoding):
    text = "[design]\r\ndefines = { W = 8 }\r\n[patterns]\r\npass = ['^全部完成', '(\\d+,)+']\r\n"
    project.write("iccoder.toml", text.encode(encoding))
    loaded = load_project(project.workspace())
    assert (loaded.design.defines, loaded.patterns.passes) == ({"W": 8}, ["^全部完成", r"(\d+,)+"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[design", "not valid TOML"),
        ('[design]\nsources = ["rtl\\core.v"]', "single quotes"),
        pytest.param("a = " + "[" * 20_000, "nested too deeply", id="deep"),  # Past the limit that pyverilog sets.
        ("\nmode = 'auto'", "toml:2: unknown key 'mode'; a workspace file can never set it"),
        ("[design]\n\nsource = []", "toml:3: unknown key 'source'; did you mean 'sources'"),
        ("[design]\nsources = 'rtl'", "toml:2: wrong value for 'sources'"),
        ("[design.defines]\n'A B' = 1", "toml:2: 'A B' is not a macro"),
        ("[patterns]\nfail = ['(']", "toml:2: .* is not a regular expression"),
        ("[patterns]\npass = ['DONE|']", "matches every line"),
        ("[patterns]\npass = ['(\\w+)*!']", "can take for ever"),
        ("[[test]]\ntestbench = 'a.v'\n[[test]]\nname = 'b'", "toml:3: this test needs"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_named_with_its_line(project, text, message):
    project.write("iccoder.toml", text)
    with pytest.raises(UsageError, match=message):
        load_project(project.workspace())
