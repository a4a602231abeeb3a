#!/bin/sh
# One process with a module, a kind, a mark and an event of each type; see common/messages.h.
process='\001\001\001\000\011\001\007\001\000\000\000\001\001a'
notices='\001\003\001\000\015\001\001\177\000\000\000\001\001b\002/m\016\001\001\001k\001u\017\001\001p'
thread='\376\376\001\020\001\007\002\001\001t\004\001k\001v'
stack='\000\002\020\000\000\000\010\000\000\000'
events="\\003\\001\\001\\002\\000$stack\\004\\001\\144\\010\\000\\005\\001\\100AAAAAAAA\\004\\000"
waits='\007\001\000\000\004\000\010\177\006\001AAAAAAAA\000\013\001\007\000\001x\012\001\005'
# shellcheck disable=SC2059 # the escapes are the point
printf "$process$notices$thread$events$waits" >"$1/every-type"
