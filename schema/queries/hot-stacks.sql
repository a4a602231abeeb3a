-- The call paths that cost most, from the root to the leaf.
-- :kind             default: the first with samples
-- :limit = 20
select sum(t.value) as value, round(100 * total(t.value) / whole, 1) as percent, s.folded
from totals t
join stacks s using (stack_id)
join (select total(value) as whole from recording_totals where kind = :kind)
where t.kind = :kind
group by s.folded
order by 1 desc, s.folded
limit :limit;
