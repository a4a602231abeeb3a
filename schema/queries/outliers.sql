-- The hosts whose profile differs from the rest, each with the function that differs most.
-- :kind             default: the first with samples
-- :limit = 20
-- :points = 2       the least difference of shares that counts, in percentage points
with by_stack as (
    -- An import's event may be the sum of many samples.
    select recording_id, stack_id, total(value) as value,
           total(1.0 * value * value
                 / iif(recording_id in (select recording_id from processes), 1,
                       (select max(1, samples) from events where event_id = c.event_id))) as squares
    from costs c
    where kind = :kind
    group by recording_id, stack_id
), by_host as materialized (
    -- Folded stacks do not say what their numbers are. Mostly they count samples.
    select coalesce(host, source) as host, coalesce(leaf, '[no stack]') as function,
           total(value) as value, total(iif(format = 'folded', value, squares)) as squares
    from by_stack
    cross join stacks using (stack_id)
    cross join recordings using (recording_id)
    group by 1, 2
), hosts as materialized (
    select host, total(value) as whole, total(squares) as all_squares
    from by_host group by host having whole > 0
), usual as materialized (
    -- The share that one sample has on the median host.
    select all_squares / whole / whole as grain, count(*) over () as n
    from hosts order by 1 limit 1 offset (select count(*) / 2 from hosts)
), parts as materialized (
    -- Functions that are too small to differ one by one may still do so together.
    select host, iif(is_large, function, '[small functions]') as function,
           total(value) as value, total(squares) as squares
    from (select *, max(100 * value / whole) over (partition by function) >= :points as is_large
          from by_host join hosts using (host))
    group by 1, 2
), shares as (
    select host, function, whole, all_squares, sample_size, coalesce(squares, 0) as squares,
           coalesce(value, 0) / whole as share, grain, n,
           row_number() over (partition by function order by coalesce(value, 0) / whole) as place
    from (select function, total(squares) / max(1, total(value)) as sample_size from parts group by 1)
    cross join usual
    cross join hosts
    left join parts using (host, function)
), centred as (
    -- Medians, so that the odd hosts set neither what is typical nor how much hosts vary.
    select *, avg(iif(2 * place between n and n + 2, share, null)) over (partition by function) as typical
    from shares
), ranked as (
    select *, row_number() over (partition by function order by abs(share - typical)) as distance_place
    from centred
), variances as (
    -- 1.4826 median deviations are a standard deviation. A host that happened to see few samples of
    -- a function understates its own noise, so it gets at least that of the typical share.
    select host, function, share, typical,
           pow(1.4826 * avg(iif(2 * distance_place between n and n + 2, abs(share - typical), null))
                        over (partition by function), 2) as between_hosts,
           max(pow(1 - share, 2) * squares + pow(share, 2) * (all_squares - squares),
               pow(1 - typical, 2) * typical * whole * sample_size
               + pow(typical, 2) * (all_squares - squares)) / pow(whole, 2) as sampling,
           -- The median has noise too, and with few samples may be off by nearly one of them.
           1.57 * max(share, typical) * grain / n + pow(grain / 6, 2) as of_median,
           -- A few hosts may agree by chance, but none is closer to the rest than 2,500 samples show.
           abs(typical * (1 - typical)) / 2500 + 1e-12 as least
    from ranked
), findings as (
    select *, round(100 * (share - typical), 6) as difference,
           abs(share - typical) / sqrt(max(between_hosts, sampling + of_median, least)) as score
    from variances
)
-- It takes strong evidence to call a host odd, and then less to say where. Where one function's share
-- rises, those of the others fall, so of two equal differences the rise goes first.
select host, function, round(100 * share, 1) as percent, round(100 * typical, 1) as typical_percent,
       round(highest, 1) as score, functions as functions_differing
from (select *, count(*) over (partition by host) as functions, max(score) over (partition by host) as highest,
             row_number() over (partition by host
                                order by abs(difference) desc, difference desc, function) as place
      from findings
      where score >= 3 and abs(difference) >= :points)
where place = 1 and highest >= 5
order by abs(difference) desc, host
limit :limit;
