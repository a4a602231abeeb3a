-- send marks (recording UInt64, start_ns Int64, place Int64)
select recording_id, start_ns, row_number() over (order by recording_id, start_ns, end_ns) from phases

-- send mark_names (place Int64, freed_in String)
select row_number() over (order by recording_id, start_ns, end_ns), name from phases

-- define born_in
if(time_ns < live_from_ns, '', phase)

-- Bytes by the place of the last mark before their free, or 0. This sorts frees and marks together.
-- define by_place if has_many_phases
(select change.3 as stack_id, change.4 as born_in, sum(change.5) as bytes,
        if(change.1 = {never} or marks_so_far = 0, toInt64(0), first_place - 1 + toInt64(marks_so_far)) as place
 from (select minIf(mark_place, not is_block) as first_place,
              arraySort(groupArray((at_ns, is_block, stack, born, size))) as changes
       from (select recording_id, {free_ns} as at_ns, toUInt8(1) as is_block, stack_id as stack,
                    {born_in} as born, value as size, toInt64(0) as mark_place
             from {events}
             where {is_block}
             union all
             select recording as recording_id, start_ns as at_ns, toUInt8(0) as is_block, toUInt64(0) as stack,
                    '' as born, toInt64(0) as size, place as mark_place
             from marks
             where {is_in_part})
       group by recording_id)
 array join changes as change, arrayCumSum(arrayMap(c -> not c.2, changes)) as marks_so_far
 where change.2
 group by stack_id, born_in, place)

-- This keeps no block in memory, but compares each with all marks of its recording.
-- define by_place
(select stack_id, {born_in} as born_in, sum(value) as bytes,
        if({free_ns} = {never} or empty(starts) or end_ns < starts[1], toInt64(0),
           first_place - 1 + arrayCount(start -> start <= end_ns, starts)) as place
 from event{all} as e
 all inner join (select context_id, is_import, phase, live_from_ns, live_to_ns, starts, first_place
                 from {contexts} as c
                 all left join (select recording, arraySort(groupArray(start_ns)) as starts,
                                       min(place) as first_place
                                from marks group by recording) as m using recording) as c using context_id
 where {is_block}
 group by stack_id, born_in, place)

-- receive lives (stack_id, born_in, value, freed_in) in parts
select stack_id, nullIf(born_in, ''), sum(bytes), if(place = 0, null, freed_in) as freed_in_or_null
from {by_place} as lives
all left join mark_names using place
group by stack_id, born_in, freed_in_or_null
