-- receive costs (recording_id, kind, tid, thread, value, count)
select recording, :kind, {tid}, {thread}, sum(sum_value), sum(sum_count)
from {costs_by_context}
group by recording, is_import, tid, thread
