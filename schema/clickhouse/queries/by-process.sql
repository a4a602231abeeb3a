-- receive costs (recording_id, kind, pid, tid, value, count)
select recording, :kind, {pid}, {tid}, sum(sum_value), sum(sum_count)
from {costs_by_context}
group by recording, is_import, pid, tid
