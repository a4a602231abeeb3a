-- Memory that was never freed, by the line that allocated it and that function's caller.
-- :limit = 20
select sum(t.value) as bytes, cast(round(total(t.count)) as integer) as blocks,
       f.function, caller.function as caller, f.file, f.line
from totals t
left join stack_frames f on f.stack_id = t.stack_id and f.position = 0
left join stack_frames caller on caller.stack_id = t.stack_id and caller.position = 1
where t.kind = 'inuse'
group by f.function, caller.function, f.file, f.line
order by bytes desc, f.function
limit :limit;
