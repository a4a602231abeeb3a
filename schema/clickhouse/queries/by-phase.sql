-- receive costs (kind, phase, value, count)
select :kind, nullIf(phase, ''), sum(sum_value), sum(sum_count)
from {costs_by_context}
group by phase

-- receive events (recording_id, kind, phase, state, time_ns, raw_value, value, count) if has_wrapped
{time_before_wrap}
