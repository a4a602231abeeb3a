-- The functions that cost most themselves.
-- :kind             default: the first with samples
-- :limit = 20
select self, round(100.0 * self / whole, 1) as self_percent,
       total, round(100.0 * total / whole, 1) as total_percent, function
from function_totals, (select total(value) as whole from recording_totals where kind = :kind)
where kind = :kind
order by self desc, total desc, function
limit :limit;
