-- Cost by the executable or library in which it was spent.
-- :kind             default: the first with samples
-- :limit = 20
select sum(t.value) as self, round(100 * total(t.value) / whole, 1) as percent, f.module
from totals t
join stack_frames f on f.stack_id = t.stack_id and f.position = 0
join (select total(value) as whole from recording_totals where kind = :kind)
where t.kind = :kind
group by f.module
order by self desc, f.module
limit :limit;
