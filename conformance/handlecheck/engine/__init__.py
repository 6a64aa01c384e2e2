"""The loop that every checking command runs.

    sources --calls--> oracle.plan --plans--> executor --replies--> oracle.judge --> triage

A *source* proposes calls: scenarios, boundary cases, walks through explored states, Hypothesis.
It knows a *guide*, which is a specification, and never waits for a reply. So any source works under
any oracle, and all of its traces travel in batches.

An *oracle* is a specification, the laws, or another implementation. It first turns proposed calls
into a *plan*, leaving out those that a caller may not make. Against a specification that is known
beforehand. Under the laws it depends on how the implementation answers, so the plan rests on how it
answered before; a plan that meets something new is cut there, run, and planned again.

The *executor* owns the driver processes. It keeps several batches under way, and when a driver dies
it runs that one trace again call by call, to find where.

The oracle then judges the replies, and names each *deviation* from what was due. One that is
*contained*, such as a wrong flag, leaves the two sides in the same state, so judging goes on. After
any other, a further deviation may be a mere consequence. The trace is then *blocked*, and the
sources steer round the call that blocked it.

The *triage* turns thousands of deviations into a few *findings*. A deviation that a known finding
explains costs next to nothing. Any other is shrunk by replay, confirmed in a new process, and held
against the accept file. At the end, findings are grouped by the operation that causes them.

A `Campaign` is this loop for one oracle, and its `Statistics` say what was really done: a run
passes only if they show that the work happened.
"""
