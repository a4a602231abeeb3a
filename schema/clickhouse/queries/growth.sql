-- send marks (recording UInt64, start_ns Int64, place Int64)
select recording_id, start_ns, row_number() over (order by recording_id, start_ns, end_ns) from phases

-- send mark_names (place Int64, freed_in String)
select row_number() over (order by recording_id, start_ns, end_ns), name from phases

-- receive lives (stack_id, born_in, value, freed_in)
select stack_id, nullIf(born_in, ''), sum(bytes), if(place = 0, null, freed_in) as freed_in_or_null
from (select stack_id, if(time_ns < live_from_ns, '', phase) as born_in, sum(value) as bytes,
             if({free_ns} = {never} or empty(starts) or end_ns < starts[1], toInt64(0),
                first_place - 1 + arrayCount(start -> start <= end_ns, starts)) as place
      from event{all} as e
      all inner join (select context_id, is_import, phase, live_from_ns, live_to_ns, starts, first_place
                      from {contexts} as c
                      all left join (select recording, arraySort(groupArray(start_ns)) as starts,
                                            min(place) as first_place
                                     from marks group by recording) as m using recording) as c
          using context_id
      where {is_block}
      group by stack_id, born_in, place) as lives
all left join mark_names using place
group by stack_id, born_in, freed_in_or_null
