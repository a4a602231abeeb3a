-- Cost by thread name.
-- :kind             default: the first with samples
-- :limit = 20
select sum(value) as value, round(100 * total(value) / sum(total(value)) over (), 1) as percent,
       cast(round(total(count)) as integer) as count,
       count(distinct recording_id << 32 | tid) as threads, thread
from costs
where kind = :kind
group by thread
order by 1 desc, thread
limit :limit;
