-- Cost by host, for a database of several recordings.
-- :kind             default: the first with samples
-- :limit = 20
select sum(t.value) as value,
       round(100 * total(t.value) / sum(total(t.value)) over (), 1) as percent,
       round(1e9 * total(t.value) / total(r.duration_ns - coalesce(r.complete_from_ns, 0)), 1)
           as value_per_second,
       count(*) as recordings, r.host
from recording_totals t
join recordings r using (recording_id)
where t.kind = :kind
group by r.host
order by 1 desc, r.host
limit :limit;
