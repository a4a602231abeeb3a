-- What a function calls, and how much of its total goes to each.
-- :function
-- :kind             default: the first with samples
-- :limit = 20
select sum(c.total) as total, round(100.0 * sum(c.total) / f.total, 1) as percent, c.callee
from call_totals c,
     (select sum(total) as total from function_totals where kind = :kind and function = :function) f
where c.kind = :kind and c.caller = :function
group by c.callee
order by 1 desc, c.callee
limit :limit;
