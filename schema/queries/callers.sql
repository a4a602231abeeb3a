-- Who calls a function, and how much of its total comes through each.
-- :function
-- :kind             default: the first with samples
-- :limit = 20
select sum(c.total) as total, round(100.0 * sum(c.total) / f.total, 1) as percent, c.caller
from call_totals c,
     (select sum(total) as total from function_totals where kind = :kind and function = :function) f
where c.kind = :kind and c.callee = :function
group by c.caller
order by 1 desc, c.caller
limit :limit;
