-- A function's cost in each run, in the order of the runs.
-- :function
-- :tag = run        the key of the tag that names a run
-- :kind             default: the first with samples
-- :limit = 50       the latest runs
with holding as materialized (
    select stack_id, min(position) = 0 as is_leaf
    from stack_frames where function = :function
    group by stack_id
), by_recording as (
    select recording_id, total(value * is_leaf) as self, total(value * (is_leaf is not null)) as total,
           total(value) as whole
    from (select recording_id, stack_id, sum(value) as value
          from costs where kind = :kind group by recording_id, stack_id)
    left join holding using (stack_id)
    group by recording_id
), runs as (
    -- A recording without the tag is a run of its own.
    select coalesce(t.value, r.source) as run, min(nullif(start_unix_ns, 0)) as start_unix_ns,
           count(*) as recordings,
           total(self) as self, total(total) as total, total(whole) as whole,
           total(duration_ns - coalesce(complete_from_ns, 0)) as duration_ns
    from recordings r
    left join recording_tags t on t.recording_id = r.recording_id and t.key = :tag
    left join by_recording b on b.recording_id = r.recording_id
    where r.recording_id in (select recording_id from recording_totals where kind = :kind)
    group by 1
), ordered as (
    -- By number if all are numbers, and else by time. A level does not grow with a run's length.
    select *, iif(replace(:kind, 'stackreel.', '') in ('inuse', 'peak', 'mapped', 'mapped_peak'),
                  null, 1e9 * total / duration_ns) as rate,
           row_number() over (order by iif((select max(run glob '*[^0-9]*') from runs), 0,
                                           cast(run as integer)), start_unix_ns, run) as place
    from runs
)
select run, recordings, cast(self as integer) as self, cast(total as integer) as total,
       round(100 * total / whole, 1) as total_percent, round(rate, 1) as total_per_second,
       round(100 * (coalesce(rate / before_rate, total / recordings / before_mean) - 1), 1) as change_percent
from (select *, lag(rate) over (order by place) as before_rate,
             lag(total / recordings) over (order by place) as before_mean
      from ordered)
where place > (select count(*) from runs) - :limit
order by place;
