-- What a function calls, and how much of its total goes to each.
-- :function
-- :kind             default: the first with samples
-- :limit = 20
select c.total, round(100.0 * c.total / f.total, 1) as percent, c.callee
from call_totals c
join function_totals f on f.kind = c.kind and f.function = c.caller
where c.kind = :kind and c.caller = :function
order by c.total desc, c.callee
limit :limit;
