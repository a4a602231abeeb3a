-- All stacks that have one leaf are taken for the first of them.

-- send leaves (stack_id UInt64, first_stack_id UInt64)
{first_stack_of_each_leaf}

-- receive by_stack (recording_id, stack_id, value, squares)
select recording_id, first_stack_id, sum(sum_value), sum(sum_squares)
from (select recording_id, stack_id, sum({value}) as sum_value, sum({squares}) as sum_squares
      from {costs}
      group by recording_id, stack_id) as sums
all inner join leaves using stack_id
group by recording_id, first_stack_id
