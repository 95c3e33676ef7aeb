-- Mixed work for the interpreter: calls, tables, text, errors and coroutines.
local function fibonacci(n)
	return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2)
end

while os.clock() < 3 do
	local items = {}
	for i = 1, 2000 do
		items[i] = string.format("%d:%.3f", i * 7919 % 1000, math.sin(i))
	end
	table.sort(items, function(a, b) return a < b end)
	table.concat(items, " "):gsub("%d+", function(digits) return #digits end)
	for _ = 1, 200 do
		pcall(error, { fibonacci(6) })
	end
	for _ in coroutine.wrap(function() for i = 1, 500 do coroutine.yield(i) end end) do end
	fibonacci(18)
end
