"""Kernel calls that our libraries lack. Each binds only the calling thread, and the children that it then starts."""

import ctypes
import os
import struct

_LIBC = ctypes.CDLL(None, use_errno=True)
_LANDLOCK_CREATE_RULESET, _LANDLOCK_SCOPE_SIGNAL = 444, 2
_PR_SET_NO_NEW_PRIVS, _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER = 38, 22, 2
_CAPABILITY_VERSION = 0x20080522
_FILE_CAPABILITIES = 0b110  # CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH.


def signal_scoped_ruleset(handled_rights: int) -> int:
    """A Landlock ruleset under which signals reach only processes under the same one."""
    attributes = struct.pack("QQQ", handled_rights, 0, _LANDLOCK_SCOPE_SIGNAL)
    number, size = ctypes.c_long(_LANDLOCK_CREATE_RULESET), ctypes.c_size_t(len(attributes))
    return _checked(_LIBC.syscall(number, attributes, size, ctypes.c_long(0)))


def drop_capabilities() -> None:
    """Root keeps its access to other users' files, which Landlock bounds: the workspace may be such a user's."""
    header, sets = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    _checked(_LIBC.capget(header, sets))
    kept = sets[0] & _FILE_CAPABILITIES
    _checked(_LIBC.capset(header, (ctypes.c_uint32 * 6)(kept, kept)))


def load_filter(program: bytes) -> None:
    _checked(_LIBC.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    code = ctypes.create_string_buffer(program)
    description = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    _checked(_LIBC.prctl(_PR_SET_SECCOMP, ctypes.c_ulong(_SECCOMP_MODE_FILTER), description))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
