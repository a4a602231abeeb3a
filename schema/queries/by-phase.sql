-- Cost in each phase, in all and for each second.
-- :kind             default: the first with samples
select p.name as phase, p.duration_ns, coalesce(e.value, 0) as value,
       cast(round(coalesce(e.count, 0)) as integer) as count,
       round(1e9 * coalesce(e.value, 0) / p.duration_ns, 1) as value_per_second
from (select name, min(start_ns) as start_ns,
             sum(max(0, end_ns - max(start_ns, complete_from_ns))) as duration_ns
      from phases join recordings using (recording_id) group by name) p
left join (select phase, sum(value) as value, total(count) as count
           from costs where kind = :kind group by phase) e on e.phase = p.name
order by p.start_ns, p.name;
