"""What a `complete` event says of its turn. The spec gives no list of values, so an unknown one is passed on."""

from iccoder_agent.backend.events import Complete
from iccoder_agent.errors import IccoderError

_ORDINARY = {
    "", "done", "ok", "success", "succeeded", "complete", "completed", "finished",
    "stop", "stop_sequence", "end_turn", "tool_calls",
}  # fmt: skip
_FAILED = {"error", "fail", "failed", "failure", "aborted", "cancelled", "canceled", "timeout"}


def judge_completion(event: Complete) -> str | None:
    """Raises if the turn failed, and returns a warning if it did not end in the ordinary way."""
    fields = {"status": event.status, "finish_reason": event.finish_reason}
    words = {value.strip().lower() for value in fields.values()}
    said = " and ".join(f"{name} {value!r}" for name, value in fields.items() if value)
    message = f"The backend ended the turn with {said}. The answer may be incomplete; send a message to go on."
    if words & _FAILED:
        raise IccoderError(message)
    return None if words <= _ORDINARY else message
