-- kind holder

-- receive holds (stack_id, value, count, longest)
select stack_id, sum({value}), sum({count}), max({raw_value})
from {events}
where {is_cost}
group by stack_id
