-- kind wall

-- define stretches
stretch{all} where {is_committed} and {is_in_part}

-- define is_named
span_name in (select name from named)

-- define is_slow
span_ns > (select limit_ns from bound)

-- receive outermost (name, duration_ns) unless :span in parts
select span_name, sum(span_ns)
from {spans}
where (recording_id, outer_id) not in (select recording_id, stretch_id from {stretches})
group by span_name

-- send named (name String)
select name from named where name is not null

-- The percentile is found in two rounds: its bin of about 1%, and then its place in that bin.

-- define bin
toInt64(64 * log2(span_ns + 1))

-- receive bins (bin, spans) unless :slower_than in parts
select {bin} as bin, count() from {spans} where {is_named} and not is_open group by bin

-- define bin_of_limit
(select bin, slow_count - (so_far - spans) as slow_in_bin
 from (select bin, sum(spans) as spans, sum(sum(spans)) over (order by bin desc) as so_far
       from bins group by bin),
      (select max(1, cast(sum(spans) * (100 - :percentile) / 100 + 1e-6 as integer)) as slow_count from bins)
 where so_far > slow_count
 order by bin desc limit 1)

-- send wanted (bin Int64)
select bin from {bin_of_limit}

-- receive in_bin (duration_ns, spans) unless :slower_than in parts
select span_ns, count()
from {spans}
where {is_named} and not is_open and {bin} in (select bin from wanted)
group by span_ns

-- send bound (limit_ns Int64)
select coalesce(:slower_than, max(duration_ns), -1)
from (select duration_ns, sum(spans) over (order by duration_ns desc) as so_far from in_bin), {bin_of_limit}
where so_far > slow_in_bin

-- receive span_sums (slow_count, typical_count, slow, typical, slow_between, typical_between) in parts
select countIf(is_slow), countIf(not is_slow),
       toFloat64(sumIf(span_ns, is_slow)), toFloat64(sumIf(span_ns, not is_slow)),
       toFloat64(sumIf(span_between_ns, is_slow)), toFloat64(sumIf(span_between_ns, not is_slow))
from (select span_ns, span_between_ns, {is_slow} as is_slow from {spans} where {is_named})

-- Each stretch with the spans of that name around it. Every level of nesting takes a join.

-- define own_span
arrayResize([span_id], name in (select name from named))

-- define climbed_innermost
(select recording_id, stretch_id, parent_stretch_id as next_id, {own_span} as span_ids
 from {stretches})

-- define climbed
(select recording_id, stretch_id, outer_id as next_id, arrayConcat(inner_span_ids, outer_span_ids) as span_ids
 from (select recording_id, stretch_id, next_id as joined_id, span_ids as inner_span_ids from {climbed}) as c
 all left join (select recording_id, stretch_id as joined_id, parent_stretch_id as outer_id,
                       {own_span} as outer_span_ids
                from {stretches}) as o using (recording_id, joined_id))

-- define owners
(select recording_id, stretch_id, span_id, is_slow
 from (select recording_id, stretch_id, arrayJoin(arrayDistinct(span_ids)) as span_id from {climbed}) as c
 all inner join (select recording_id, span_id, {is_slow} as is_slow from {spans} where {is_named}) as s
     using (recording_id, span_id))

-- send paths (stack_id UInt64, first_stack_id UInt64)
select stack_id, min(stack_id) over (partition by folded) from stacks

-- The stacks of one path have the same row of the answer, and the first has its count of spans.
-- receive samples (stack_id, state, reason, slow_id, unlisted_spans, slow, typical) in parts
select stack.1, state, nullIf(reason, ''), nullIf(place, place), if(place = 1, slow_spans, 0), stack.2, stack.3
from (select state, reason, uniqExactMerge(slow_ids) as slow_spans,
             groupArray((stack_id, stack_slow, stack_typical)) as of_path
      from (select stack_id, state, reason, sumIf(sample_ns, is_slow) as stack_slow,
                   sumIf(sample_ns, not is_slow) as stack_typical,
                   uniqExactStateIf(cityHash64(recording_id, span_id), is_slow) as slow_ids
            from (select recording_id, stretch_id, stack_id, state, reason, {value} as sample_ns
                  from {events}
                  where {is_cost} and stretch_id != 0) as samples
            all inner join {owners} as owners using (recording_id, stretch_id)
            group by stack_id, state, reason) as by_stack
      all inner join paths using stack_id
      group by state, reason, first_stack_id)
array join of_path as stack, arrayEnumerate(of_path) as place
