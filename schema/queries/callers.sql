-- Who calls a function, and how much of its total comes through each.
-- :function
-- :kind             default: the first with samples
-- :limit = 20
select c.total, round(100.0 * c.total / f.total, 1) as percent, c.caller
from call_totals c
join function_totals f on f.kind = c.kind and f.function = c.callee
where c.kind = :kind and c.callee = :function
order by c.total desc, c.caller
limit :limit;
