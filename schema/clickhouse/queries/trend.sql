-- send holding (stack_id UInt64, is_leaf Int64)
select stack_id, is_leaf from holding

-- receive by_recording (recording_id, self, total, whole)
select recording_id, sumIf({value}, stack_id in (select stack_id from holding where is_leaf = 1)),
       sumIf({value}, stack_id in (select stack_id from holding)), sum({value})
from {costs}
group by recording_id
