-- Cost by the labels that the program set on its threads.
-- :kind             default: the first with samples
-- :key = %          only this key; a LIKE pattern
-- :limit = 20
select sum(e.value) as value, round(100 * total(e.value) / whole, 1) as percent,
       cast(round(total(e.count)) as integer) as count, l.key, l.value as label
from costs e
join event_labels l using (event_id)
join (select total(value) as whole from recording_totals where kind = :kind)
where e.kind = :kind and l.key like :key
group by l.key, l.value
order by 1 desc, l.key, l.value
limit :limit;
