.PHONY: bench soak

bench: all $(BUILD)/tests/support/never_sleep.so ## measure against untraced Node and its peers (T picks sections; ROUNDS, TURNS, CLIENT)
	$(Q)BUILD=$(BUILD) NODE=$(NODE) tests/bench/run.sh $(T)

soak: all ## ten minutes under load, checking that memory stays flat (MINUTES)
	$(Q)BUILD=$(BUILD) NODE=$(NODE) tests/bench/soak.sh
