"""Handles that go wrong only after a long history."""

from handlecheck.driver.builtin.handle import RefOverlay


class Worn(RefOverlay):
    def begin(self):
        super().begin()
        self.runs, self.gone = 0, []

    def release(self, manager=0):
        super().release(manager)
        self.runs += 1

    def destroy(self, handle):
        self.gone.append(handle.info.size)
        super().destroy(handle)


class SortsItsOffers(Worn):
    def acquire(self, manager=0):
        if self.runs > 12 and len(self.gone) > 6:
            self.manager.on_offer.sort(key=lambda pool: pool.size)
        super().acquire(manager)


class ForgetsTheShapesOfOldHandles(Worn):
    def new(self, *arguments, **keywords):
        handle = super().new(*arguments, **keywords)
        handle.born = len(self.gone)
        return handle

    def strides(self, handle):
        strides = super().strides(handle)
        return [*strides, 1] if len(set(self.gone[handle.born :])) > 12 else strides
