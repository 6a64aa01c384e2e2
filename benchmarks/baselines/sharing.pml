/* ref-legacy beside ref-overlay, over the scope of handlecheck's `sharing` slice: N handles of two
   kinds and two sizes, two buffers, a misaligned address and a wrong source; at most N pools, of
   which only a lone one may be on offer twice. No call is made that either side asserts against.
   Each kind of difference violates an assertion once. As in the slice, bytes are no part of a state.

   SPIN has no symmetry reduction, so handles are made in order, which saves part of the same.
   With -DANY_ORDER the states are exactly those of the slice without its symmetry. */

#define OLD 0
#define NEW 1
#define FIRST 1
#define SECOND 2
#define MISALIGNED 3
#define FOREIGN 4
#define OWN 3
#define THROWS 4
#define POOLS 4
#define ALLOCATE 0
#define IMPORT 1
#define CAN_IMPORT 2
#define MAP 3

typedef Handle { unsigned pool : 2; unsigned lent : 2; bit owns };
typedef Side { Handle handle[N]; byte offered[N + 1]; byte offers; byte pools; byte large; byte held };

Side side[2];
byte made, alive, managed, large; /* a bit for each handle */
hidden byte s, answer[2], reported[4 * 64];

#define BIT(set, n) ((set >> (n)) & 1)
#ifdef ANY_ORDER
#define IS_NEXT !BIT(made, h)
#else
#define IS_NEXT made == (1 << h) - 1
#endif
#define MINE side[s].handle[h]
#define HERE side[s]
#define BOTH(test) (test(side[OLD]) && test(side[NEW]))
#define TOP(v) v.offered[v.offers - 1]
#define OFFERED(v, p) (v.offers > 0 && v.offered[0] == p || v.offers > 1 && v.offered[1] == p \
                       || v.offers > 2 && v.offered[2] == p)
#define IMPORTS (s == NEW || !BIT(managed, h))

#define MAY_MANAGE(v) (!v.handle[h].pool && !v.handle[h].owns && (!BIT(managed, h) \
                       || (v.offers -> !BIT(v.held, TOP(v) - 1) : v.pools < N)))
#define MAY_ALLOCATE(v) (!v.handle[h].pool || !OFFERED(v, v.handle[h].pool) \
                         || v.pools == 1 && v.offers == 1)
#define MAY_MAP(v) (v.handle[h].lent || !v.handle[h].pool || BIT(v.held, v.handle[h].pool - 1))
#define MAY_ACQUIRE(v) (v.held == 0)
#define MAY_RELEASE(v) (v.held == (1 << v.pools) - 1)
#define SHOWS(x) (x.lent -> x.lent : (x.owns -> OWN : (x.pool -> POOLS + x.pool : THROWS)))

inline compare(op) {
  if
  :: answer[OLD] != answer[NEW] && !reported[op * 64 + answer[OLD] * 8 + answer[NEW]] ->
     reported[op * 64 + answer[OLD] * 8 + answer[NEW]] = 1; assert(false)
  :: else
  fi
}

inline make(is_managed, is_large) {
  made = made | 1 << h; alive = alive | 1 << h;
  managed = managed | is_managed << h; large = large | is_large << h
}

inline manage() {
  for (s : OLD .. NEW) {
    if
    :: BIT(managed, h) ->
       if
       :: HERE.offers -> MINE.pool = TOP(HERE); TOP(HERE) = 0; HERE.offers--
       :: else -> HERE.pools++; MINE.pool = HERE.pools
       fi;
       HERE.large = HERE.large | BIT(large, h) << (MINE.pool - 1)
    :: else
    fi
  };
  skip
}

inline allocate() {
  for (s : OLD .. NEW) {
    answer[s] = MINE.owns;
    if
    :: MINE.pool -> HERE.offered[HERE.offers] = MINE.pool; HERE.offers++
    :: else -> MINE.owns = s == NEW || BIT(managed, h)
    fi
  };
  compare(ALLOCATE)
}

inline lend(what) {
  for (s : OLD .. NEW) {
    answer[s] = IMPORTS && what <= SECOND;
    if
    :: IMPORTS && what != FOREIGN -> MINE.lent = (answer[s] -> what : 0)
    :: else
    fi
  };
  compare(IMPORT)
}

inline destroy() {
  for (s : OLD .. NEW) { MINE.pool = 0; MINE.lent = 0; MINE.owns = 0 };
  alive = alive & ~(1 << h); managed = managed & alive; large = large & alive
}

/* The calls that change nothing share one step: map, which also decides the copies, and can_import. */
inline ask() {
  if
  :: BOTH(MAY_MAP) -> for (s : OLD .. NEW) { answer[s] = SHOWS(MINE) }; compare(MAP)
  :: else
  fi;
  for (s : OLD .. NEW) { answer[s] = IMPORTS };
  compare(CAN_IMPORT)
}

proctype caller(byte h) {
end:
  do
  :: d_step { IS_NEXT -> make(0, 0) }
  :: d_step { IS_NEXT -> make(0, 1) }
  :: d_step { IS_NEXT -> make(1, 0) }
  :: d_step { IS_NEXT -> make(1, 1) }
  :: d_step { BIT(alive, h) && BOTH(MAY_MANAGE) -> manage() }
  :: d_step { BIT(alive, h) && BOTH(MAY_ALLOCATE) -> allocate() }
  :: d_step { BIT(alive, h) -> lend(FIRST) }
  :: d_step { BIT(alive, h) -> lend(SECOND) }
  :: d_step { BIT(alive, h) -> lend(MISALIGNED) }
  :: d_step { BIT(alive, h) -> lend(FOREIGN) }
  :: d_step { BIT(alive, h) -> ask() }
  :: d_step { BIT(alive, h) -> destroy() }
  :: d_step { h == 0 && BOTH(MAY_ACQUIRE) ->
              side[OLD].held = (1 << side[OLD].pools) - 1; side[NEW].held = (1 << side[NEW].pools) - 1 }
  :: d_step { h == 0 && BOTH(MAY_RELEASE) -> side[OLD].held = 0; side[NEW].held = 0 }
  od
}

init { byte h; atomic { for (h : 0 .. N - 1) { run caller(h) } } }
