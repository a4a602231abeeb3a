/* Spin's part: it takes every move that search.h offers, from every state that it has not seen. */

c_decl {
\#include "tests/model/search.h"
}

byte depth, move, move_count;
int digest[2];
bool has_failed;

inline take_outcome() {
    c_code {
        struct outcome outcome = search_outcome();
        now.move_count = outcome.move_count;
        now.has_failed = outcome.has_failed;
        memcpy(now.digest, &outcome.digest, sizeof now.digest);
    }
    assert(!has_failed)
}

active proctype search() {
    atomic {
        c_code { search_start(); }
        take_outcome()
    }
    do
    :: atomic {
        move_count > 0;
        do
        :: break
        :: move + 1 < move_count -> move++
        od;
        c_code { search_move(now.depth, now.move); }
        depth++;
        move = 0;
        take_outcome()
    }
    :: else -> break
    od
}
