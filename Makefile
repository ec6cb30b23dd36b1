# A thin front for CMake and scripts/. Each target first gets what it is missing.
PRESET ?= release

.PHONY: demo test coverage lint format bench docs dist clean

# Only the kernels that the demo can run, so this build serves nothing else.
demo:
	scripts/setup build
	cmake -S . -B build/demo -G Ninja -DXISHU_ISAS=host -DXISHU_ONLY_TYPE=f32 -DXISHU_CLI=OFF
	cmake --build build/demo --target example_graph_layer
	build/demo/bin/example_graph_layer

# PRESET is one of CMakePresets.json: release, dev, clang, asan, fuzz, tsan, emulated or aarch64.
# Only release has the Python package, which is tested on its newest and oldest dependencies.
test:
	scripts/setup build test $(filter clang fuzz emulated aarch64,$(PRESET))
ifeq ($(PRESET),release)
	scripts/setup python device
	cmake --preset release -DXISHU_DEVICE_TESTS=ON -DXISHU_PYTHON=ON -DPython_EXECUTABLE="$$(scripts/python-env)"
else
	cmake --preset $(PRESET)
endif
	cmake --build build/$(PRESET)
	ctest --test-dir build/$(PRESET) --output-on-failure --no-tests=error -j $$(nproc)
ifeq ($(PRESET),release)
	scripts/test-oldest
endif

# On one CPU, because threads that share gcov's counters lose counts and crawl.
coverage:
	scripts/setup build test coverage
	cmake --preset coverage
	cmake --build build/coverage
	find build/coverage -name '*.gcda' -delete
	taskset -c 0 ctest --test-dir build/coverage --output-on-failure
	.cache/venv/bin/gcovr --filter src/ --merge-mode-functions merge-use-line-min --merge-lines \
	    --gcov-ignore-parse-errors negative_hits.warn --txt build/coverage/missed.txt \
	    --print-summary build/coverage/src

lint:
	scripts/setup build test bench lint python
	scripts/lint

format:
	scripts/setup lint
	scripts/lint --fix

# MATRICES=folder races on real matrices. ONLY=spmm runs one suite of bench/.
# BEFORE=folder compares with an earlier commit's build.
bench:
	scripts/setup build bench python oldest
	MATRICES="$(MATRICES)" BEFORE="$(BEFORE)" scripts/bench $(ONLY)

# The manual as a site, in build/site. A broken link fails it.
docs:
	scripts/setup docs
	NO_MKDOCS_2_WARNING=1 .cache/venv/bin/mkdocs build

dist:
	scripts/setup build dist
	scripts/dist

clean:
	rm -rf build dist
