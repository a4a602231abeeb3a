-- receive events (recording_id, kind, phase, state, time_ns, raw_value, value, count) if has_wrapped
{time_before_wrap}
