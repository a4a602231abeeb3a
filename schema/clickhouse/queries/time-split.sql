-- kind wall

-- receive events (recording_id, pid, tid, thread, state, reason, idle, value, time_ns)
select recording, {pid}, {tid}, {thread}, nullIf(state, ''), nullIf(reason, ''), idle, sum(sum_value),
       max(last_ns)
from {costs_by_context}
group by recording, is_import, pid, tid, thread, state, reason, idle
