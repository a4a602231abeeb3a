-- What the slowest spans did that the typical ones did not: time in each, by stack and state.
-- :span             default: the outermost with the most time
-- :percentile = 99.0
-- :limit = 20
-- :slower_than      a time to take in place of the percentile
with recursive outermost as (
    select name, duration_ns from spans where parent_id is null
), named as materialized (
    select coalesce(:span, (select name from outermost
                            group by name order by total(duration_ns) desc, name limit 1)) as name
), finished as not materialized (
    select duration_ns from spans where name = (select name from named) and not open
), bound as materialized (
    -- By nearest rank, as --slower-than has it: at least the longest span is slow.
    select coalesce(:slower_than,
        (select duration_ns from finished order by duration_ns desc limit 1
         offset (select max(1, cast(count(*) * (100 - :percentile) / 100 + 1e-6 as integer))
                 from finished)), -1) as limit_ns
), chosen as not materialized (
    select span_id, duration_ns, duration_ns > (select limit_ns from bound) as is_slow, between_ns
    from spans where name = (select name from named)
), span_sums as (
    select count(*) filter (where is_slow) as slow_count,
           count(*) filter (where not is_slow) as typical_count,
           total(duration_ns) filter (where is_slow) as slow,
           total(duration_ns) filter (where not is_slow) as typical,
           total(between_ns) filter (where is_slow) as slow_between,
           total(between_ns) filter (where not is_slow) as typical_between
    from chosen
), whole as materialized (
    -- ClickHouse gives those in several rows.
    select sum(slow_count) as slow_count, sum(typical_count) as typical_count, total(slow) as slow,
           total(typical) as typical, total(slow_between) as slow_between,
           total(typical_between) as typical_between
    from span_sums
), sampled as materialized (
    -- From the private tables, since each stretch of a span has its own parent and `spans` has
    -- only the first one's.
    select stretch_id, stack_id, state, reason, coalesce(value, raw_value) as value
    from event cross join context using (context_id)
    where state is not null and stretch_id is not null
), climbed (stretch_id, outer_id) as (
    select distinct stretch_id, stretch_id from sampled
    union all
    select c.stretch_id, coalesce(s.parent_stretch_id, l.parent_stretch_id)
    from climbed c
    left join span s on s.span_id = outer_id
    left join later_stretch l on l.stretch_id = outer_id
    where coalesce(s.parent_stretch_id, l.parent_stretch_id) < outer_id
), owners as materialized (
    -- A sample counts once for its own span and once for each span around that.
    select distinct c.stretch_id, s.span_id, is_slow
    from climbed c
    left join later_stretch l on l.stretch_id = outer_id
    cross join chosen s on s.span_id = coalesce(l.span_id, outer_id)
), samples as (
    -- ClickHouse counts the slow spans, in place of listing them.
    select stack_id, state, reason, iif(is_slow, span_id, null) as slow_id, 0 as unlisted_spans,
           total(value * is_slow) as slow, total(value * not is_slow) as typical
    from sampled join owners using (stretch_id)
    group by stack_id, state, reason, slow_id
), doings as materialized (
    select total(slow) as slow, total(typical) as typical, state, reason, stack_id, max(in_stack),
           count(distinct slow_id) + sum(unlisted_spans) as slow_spans
    from (select *, total(slow) over (partition by stack_id, state, reason) as in_stack from samples)
    join stacks using (stack_id)
    group by state, reason, folded
), unexplained as (
    select slow - slow_between - (select total(slow) from doings) as slow,
           typical - typical_between - (select total(typical) from doings) as typical
    from whole
), parts as (
    select 0 as place, slow, typical, slow_count as slow_spans, null as state, null as reason,
           '[all of ' || name || ']' as folded, null as heaviest
    from whole, named where slow_count + typical_count > 0
    union all
    select 2, slow, typical, slow_spans, state, reason, folded, stack_id
    from doings cross join stacks using (stack_id)
    union all
    select 2, slow_between, typical_between, null, null, null, '[between its stretches]', null
    from whole where slow_between + typical_between > 0
    union all
    -- Samples that stand for over twice the slow spans' time must not go unnoticed at the end.
    select iif(-u.slow > w.slow, 1, 2), u.slow, u.typical, null, null, null,
           iif(-u.slow > w.slow, '[oversampled]', '[not sampled]'), null
    from unexplained u, whole w where u.slow <> 0 or u.typical <> 0
), means as (
    select place, cast(round(parts.slow / max(1, slow_count)) as integer) as slow_ns,
           cast(round(parts.typical / max(1, typical_count)) as integer) as typical_ns,
           slow_spans, state, reason, folded, heaviest
    from parts, whole
)
select slow_ns - typical_ns as excess_ns, slow_ns, typical_ns, slow_spans, state, reason, folded,
       (select file || ':' || line from stack_frames
        where stack_id = heaviest and origin in ('python', 'jit') and line > 0
        order by position limit 1) as managed_line
from means
order by place, excess_ns desc, folded, state
limit :limit + 1;
