-- kind wall

-- define is_named
span_name in (select name from named)

-- define is_slow
span_ns > (select limit_ns from bound)

-- receive outermost (name) unless :span
select span_name
from {spans}
where (recording_id, outer_id) not in (select recording_id, stretch_id from stretch{all} where {is_committed})
group by span_name
order by sum(span_ns) desc, span_name
limit 1

-- send named (name String)
select name from named where name is not null

-- receive longest_typical (duration_ns) unless :slower_than
select durations[slow_count + 1]
from (select arrayReverseSort(groupArray(span_ns)) as durations,
             greatest(1, toInt64(count() * (100 - :percentile) / 100 + 1e-6)) as slow_count
      from {spans}
      where {is_named} and not is_open)
where slow_count < length(durations)

-- send bound (limit_ns Int64)
select limit_ns from bound

-- receive whole (slow_count, typical_count, slow, typical, slow_between, typical_between)
select countIf(is_slow), countIf(not is_slow),
       toFloat64(sumIf(span_ns, is_slow)), toFloat64(sumIf(span_ns, not is_slow)),
       toFloat64(sumIf(span_between_ns, is_slow)), toFloat64(sumIf(span_between_ns, not is_slow))
from (select span_ns, span_between_ns, {is_slow} as is_slow from {spans} where {is_named})

-- Each stretch with the spans of that name around it. Every level of nesting takes a join.

-- define own_span
arrayResize([span_id], name in (select name from named))

-- define climbed_innermost
(select recording_id, stretch_id, parent_stretch_id as next_id, {own_span} as span_ids
 from stretch{all}
 where {is_committed})

-- define climbed
(select recording_id, stretch_id, outer_id as next_id, arrayConcat(inner_span_ids, outer_span_ids) as span_ids
 from (select recording_id, stretch_id, next_id as joined_id, span_ids as inner_span_ids from {climbed}) as c
 all left join (select recording_id, stretch_id as joined_id, parent_stretch_id as outer_id,
                       {own_span} as outer_span_ids
                from stretch{all}
                where {is_committed}) as o using (recording_id, joined_id))

-- send paths (stack_id UInt64, first_stack_id UInt64)
select stack_id, min(stack_id) over (partition by folded) from stacks

-- receive doings (slow, typical, slow_spans, state, reason, stack_id)
select toFloat64(sum(stack_slow)), toFloat64(sum(stack_typical)), uniqExactMerge(slow_ids), state,
       nullIf(reason, ''), argMax(stack_id, stack_slow)
from (select stack_id, state, reason, sumIf(sample_ns, is_slow) as stack_slow,
             sumIf(sample_ns, not is_slow) as stack_typical,
             uniqExactStateIf(cityHash64(recording_id, span_id), is_slow) as slow_ids
      from (select recording_id, stretch_id, stack_id, state, reason, {value} as sample_ns
            from {events}
            where {is_cost} and stretch_id != 0) as samples
      all inner join (select recording_id, stretch_id, span_id, is_slow
                      from (select recording_id, stretch_id, arrayJoin(arrayDistinct(span_ids)) as span_id
                            from {climbed}) as c
                      all inner join (select recording_id, span_id, {is_slow} as is_slow
                                      from {spans} where {is_named}) as s
                          using (recording_id, span_id)) as owners using (recording_id, stretch_id)
      group by stack_id, state, reason) as by_stack
all inner join paths using stack_id
group by state, reason, first_stack_id
