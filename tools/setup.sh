#!/bin/sh
# Installs iccoder-agent into ./.venv with all that it needs, then runs the demo or the tests.
set -eu

usage() {
    echo "usage: sh tools/setup.sh install | dev | demo | test [PYTEST OPTION...]" >&2
    exit 2
}

say() { printf 'setup: %s\n' "$*"; }
have() { command -v "$1" >/dev/null 2>&1; }
stop() {
    say "$*" >&2
    exit 3
}

find_python() {
    for python in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11}; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then return; fi
    done
    stop "Python 3.11 or later is needed. Install it (on Debian 12: sudo apt-get install python3), or set PYTHON=/path/to/python."
}

pip_wheel() {
    for wheel in /usr/share/python-wheels/pip-*.whl "$private"/tools/usr/share/python-wheels/pip-*.whl; do
        if [ -f "$wheel" ]; then echo "$wheel" && return; fi
    done
    return 1
}

has_ensurepip() { "$python" -c 'import ensurepip' 2>/dev/null; }
venv_works() { "$venv/bin/python" -m pip --version >/dev/null 2>&1; }

# By their Debian names.
missing_packages() {
    { have iverilog && have vvp; } || [ -x "$private/icarus/usr/bin/vvp" ] || echo iverilog
    venv_works || has_ensurepip || pip_wheel >/dev/null || echo python3-pip-whl
    if [ -n "$extras" ]; then
        have git || echo git
        have bwrap || [ "$(uname -s)" != Linux ] || echo bubblewrap
        have chromium || echo chromium
        have verilator || [ -x "$private/verilator/usr/bin/verilator" ] || echo verilator
        have g++ || have clang++ || echo g++
        have make || echo make
    fi
}

name_the_step() {
    names=$(echo "$*" | sed 's/python3-pip-whl/python3-pip/')
    if [ "$(uname -s)" = Darwin ]; then
        step="brew install $(echo "$names" | sed 's/iverilog/icarus-verilog/; s/g++/gcc/; s/python3-pip/python/')"
    elif have dnf; then
        step="sudo dnf install $(echo "$names" | sed 's/g++/gcc-c++/')"
    elif have pacman; then
        step="sudo pacman -S $(echo "$names" | sed 's/python3-pip/python-pip/')"
    elif have zypper; then
        step="sudo zypper install $names"
    elif have apk; then
        step="sudo apk add $(echo "$names" | sed 's/python3-pip/py3-pip/')"
    else
        stop "Missing: $names. Install them (Icarus: conda install -c conda-forge iverilog), then run this again."
    fi
    stop "Missing: $names. Run \`$step\`, then run this again."
}

# sudo asks for a password only if somebody is there to type it.
sudo_works() { have sudo && { sudo -n true 2>/dev/null || { [ -t 0 ] && sudo -v; }; }; }

install_for_everyone() {
    say "installing with apt-get: $*"
    $sudo apt-get -qq update || say "some package lists could not be updated; going on with the rest"
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends install "$@" >/dev/null
}

# The system's lists may be empty or stale, and only root can update them.
own_apt() { apt-get -o Dir::State::Lists="$scratch/lists" -o Dir::Cache="$scratch/cache" -o Debug::NoLocking=1 "$@"; }

unpack() {
    needed=$(own_apt --simulate --no-install-recommends install "$1" | awk '/^Inst / { print $2 }')
    mkdir -p "$scratch/$1" "$2"
    # shellcheck disable=SC2086
    (cd "$scratch/$1" && own_apt -qq download "$1" $needed) ||
        stop "$1 could not be downloaded. Check the network, or have root run: apt-get install $1"
    for archive in "$scratch/$1"/*.deb; do dpkg -x "$archive" "$2"; done
}

# A launcher for a program that was built to live under /usr: wrap NAME PATH [VARIABLE=VALUE...]
wrap() {
    launcher=$private/bin/$1 program=$2
    shift 2
    mkdir -p "$private/bin"
    cat >"$launcher" <<LAUNCHER
#!/bin/sh
root=\$(dirname "\$0")/../tools
for folder in "\$root"/lib/*-linux-* "\$root"/usr/lib/*-linux-* "\$root"/usr/lib/*-linux-*/pulseaudio; do
    export LD_LIBRARY_PATH="\$folder\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}"
done
$* exec "\$root/$program" "\$@"
LAUNCHER
    chmod +x "$launcher"
}

install_privately() {
    say "no root and no sudo, so unpacking Debian's packages into $private: $*"
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    mkdir -p "$scratch/lists/partial" "$scratch/cache/archives/partial"
    own_apt -qq update >"$scratch/update.log" 2>&1 || cat "$scratch/update.log" >&2
    for package in "$@"; do
        case $package in
        iverilog) folder=icarus ;;
        verilator) folder=verilator ;;
        g++ | make) stop "$package works only where it is installed. Have root run: apt-get install g++ make" ;;
        *) folder=tools ;;
        esac
        unpack "$package" "$private/$folder"
        # shellcheck disable=SC2016
        case $package in
        iverilog)
            # Away from /usr, Debian's iverilog looks for lib/ARCH/ivl at ARCH/ivl or at lib/ivl, by version.
            (
                cd "$private/icarus/usr"
                for parts in lib/*/ivl; do
                    [ -d "$parts" ] || continue
                    ln -sfn "${parts%/ivl}" "$(basename "${parts%/ivl}")"
                    ln -sfn "${parts#lib/}" lib/ivl
                done
            )
            ;;
        git) wrap git usr/bin/git 'GIT_EXEC_PATH="$root/usr/lib/git-core"' 'GIT_TEMPLATE_DIR="$root/usr/share/git-core/templates"' ;;
        bubblewrap) wrap bwrap usr/bin/bwrap ;;
        chromium) wrap chromium usr/lib/chromium/chromium ;;
        esac
    done
    rm -rf "$scratch"
}

install_system_packages() {
    if [ $# -eq 0 ]; then
        say "the system has every program that is needed"
    elif ! have apt-get || ! have dpkg; then
        name_the_step "$@"
    elif [ "$(id -u)" -eq 0 ]; then
        sudo='' && install_for_everyone "$@" || stop "apt-get failed; mend what it reports, then run this again."
    elif sudo_works && sudo=sudo && install_for_everyone "$@"; then
        :
    else
        install_privately "$@"
    fi
}

install_python_packages() {
    if ! venv_works; then
        say "making $venv with $("$python" --version)"
        if has_ensurepip; then
            "$python" -m venv "$venv"
        else # Debian without python3-venv: pip installs itself from its wheel.
            "$python" -m venv --without-pip "$venv"
            "$venv/bin/python" "$(pip_wheel)/pip" install --quiet --no-index "$(pip_wheel)"
        fi
    fi
    say "installing iccoder-agent$extras and the libraries in pyproject.toml into $venv with pip"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable ".$extras" ||
        stop "pip failed; mend what it reports, then run this again."
    if [ -n "$extras" ] && [ ! -d "$venv/cocotb-1.9/cocotb" ]; then
        say "installing cocotb 1.9 apart, since both of its versions are tested"
        "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --target "$venv/cocotb-1.9" 'cocotb==1.9.*' ||
            stop "pip failed; mend what it reports, then run this again."
    fi
}

[ $# -ge 1 ] || usage
goal=$1
shift
case $goal in
install | demo) extras='' ;;
dev | test) extras='[dev]' ;;
*) usage ;;
esac

cd "$(dirname "$0")/.."
venv=$PWD/.venv
private=${XDG_DATA_HOME:-$HOME/.local/share}/iccoder-agent
PATH=$PATH:$private/bin

find_python
# shellcheck disable=SC2046
install_system_packages $(missing_packages)
install_python_packages
PATH=$venv/bin:$PATH:$private/icarus/usr/bin:$private/verilator/usr/bin

case $goal in
demo) exec iccoder-agent demo "$@" ;;
test) exec pytest -n auto "$@" ;;
*) say "done. Run $venv/bin/iccoder-agent, or put it on PATH with: . $venv/bin/activate" ;;
esac
