import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from iccoder_agent.design.filelist import Listing, read_list
from iccoder_agent.errors import IccoderError

FILES = ["rtl/a.v", "rtl/b.sv", "my ip/核 心.v"]
seeded = settings(
    derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@pytest.fixture
def read(project):
    for path in FILES:
        project.write(path, "")

    def read(content):
        project.write("sim/all.f", content)
        listing = Listing()
        read_list(project.workspace(), "sim/all.f", listing)
        return listing

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
def test_options_comments_and_nested_lists(project, read, encoding):
    project.write("my ip/ip.f", "核 心.v\n")
    listing = read(
        '// 文件\r\n+incdir+../rtl+"my ip" +define+A+W=8 -DS=\\"x\\"\r\n-y rtl +libext+.v -top tb\r\n'
        '/* rtl/b.sv */ ..\\rtl\\a.v// first\r\n-F "../my ip/ip.f" # nested\r\n'.encode(encoding)
    )
    assert listing.files == ["rtl/a.v", "my ip/核 心.v"]
    assert (listing.include_folders, listing.libraries) == (["rtl", "my ip"], ["rtl"])
    assert listing.defines == {"A": "1", "W": "8", "S": '"x"'}


def test_wildcards_and_variables(project, read, monkeypatch):
    monkeypatch.setenv("KEYPAD_DIR", str(project.root / "rtl"))
    monkeypatch.setenv("WIDTH", "16")
    listing = read('$KEYPAD_DIR/a.v ${KEYPAD_DIR}/*.sv\n+define+W=$(WIDTH)+DIR="$KEYPAD_DIR"')
    assert (listing.files, listing.defines) == (FILES[:2], {"W": "16", "DIR": '"rtl"'})


@pytest.mark.parametrize(("name", "value"), [("OTHER", "hunter2"), ("OTHER", "8675309123"), ("MY_PIN", "4821")])
@pytest.mark.parametrize("line", ["+define+X=$V", '-DX="a/$V.v"', "+define+$V.x", "$V/a.v", "-f $V", "$V/*.v"])
def test_a_variable_cannot_carry_a_secret_out(read, monkeypatch, name, value, line):
    monkeypatch.setenv(name, value)
    with pytest.raises(IccoderError) as refusal:
        read(line.replace("$V", f"${name}"))
    assert value not in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\nrtl/nope.v", "sim/all.f:2: rtl/nope.v is not in the workspace"),
        ("rtl/*.vv", "is not in the workspace"),
        ("../../outside.v", "is not in the workspace"),
        ("-f all.f", "includes itself"),
        ("-f", "needs a value"),
        ("$NOT_SET_ANYWHERE/a.v", "is not set"),
        ("rtl/c.vhd", "rtl/c.vhd is VHDL.*ghdl"),
    ],
)
def test_a_bad_list_names_its_line_and_the_cause(project, read, content, message):
    project.write("rtl/c.vhd", "")
    project.write("../outside.v", "")
    with pytest.raises(IccoderError, match=message):
        read(content)


@seeded
@given(
    st.lists(
        st.tuples(
            st.sampled_from(FILES),
            st.sampled_from(["{}", '"{}"', "../{}", "./{}"]),
            st.sampled_from(["\n", "\r\n", " ", "\t", " // x.v\n", " # x.v\n", " /* x.v */ ", " \\\n", " +v2k "]),
        )
    )
)
def test_any_layout_gives_the_same_files(read, entries):
    content = "".join(form.format(path) + gap for path, form, gap in entries)
    assert read(content).files == [path for path, _, _ in entries]


@seeded
@given(st.lists(st.sampled_from([*FILES, *'"*$\\/+=#{[ \n', "-f", "-y", "-D", "+define+", "..", "/*"]) | st.text()))
def test_any_text_gives_workspace_files_or_a_clear_error(read, pieces):
    try:
        assert set(read("".join(pieces)).files) <= {*FILES, "sim/all.f"}
    except IccoderError as error:
        assert str(error).startswith("sim/all.f")


@pytest.mark.parametrize(
    "line", ["+parameter+tb.W=8", "-Ptb.W=8", "-P tb.W=8", "-pvalue+tb.W=8", "-defparam tb.W=8", "-gpg /tb/W=8"]
)
def test_parameters_in_each_tools_spelling(read, line):
    assert read(line).parameters == {"tb.W": "8"}


@pytest.mark.parametrize("line", ["+timescale+1ns/10ps", "-timescale=1ns/10ps", "--timescale 1ns/10ps"])
def test_a_timescale_in_each_tools_spelling(read, line):
    assert read(line).timescale == (-9, -11)


def test_other_options_are_named_with_their_values_unless_they_change_nothing(read):
    listing = read("-sverilog -assert svaext rtl/a.v\n-L work +notimingchecks\n-y gone -l run.log")
    assert listing.files == ["rtl/a.v"]
    assert [text.partition(" (")[0] for text in listing.unused] == [
        "-assert svaext",
        "-L work",
        "+notimingchecks",
        "-y gone",
    ]


def test_cpp_and_verilator_files_are_kept_apart(project, read):
    for name in ("rtl/dpi.cpp", "rtl/waivers.vlt"):
        project.write(name, "")
    listing = read("rtl/dpi.cpp rtl/*.vlt")
    assert (listing.files, listing.native) == ([], ["rtl/dpi.cpp", "rtl/waivers.vlt"])
