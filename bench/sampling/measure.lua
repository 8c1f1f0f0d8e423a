-- Measures Lua, with other programs than those that train it.
local state = 7
local function pick(limit)
    state = state * 48271 % 2147483647
    return state % limit + 1
end

local Heap = {}
Heap.__index = Heap
function Heap:add(item)
    local at = #self + 1
    while at > 1 do
        local parent = math.floor(at / 2)
        if self[parent].cost <= item.cost then break end
        self[at], at = self[parent], parent
    end
    self[at] = item
end
function Heap:take()
    local first, last, at = self[1], table.remove(self), 1
    if #self == 0 then return first end
    while 2 * at <= #self do
        local child = 2 * at
        if child < #self and self[child + 1].cost < self[child].cost then child = child + 1 end
        if self[child].cost >= last.cost then break end
        self[at], at = self[child], child
    end
    self[at] = last
    return first
end
local function shortest_paths()
    local edges, best, queue, total = {}, {}, setmetatable({}, Heap), 0
    for i = 1, 1200 do edges[i] = {pick(1200), pick(1200), pick(1200)} end
    queue:add({node = 1, cost = 0})
    while #queue > 0 do
        local here = queue:take()
        if not best[here.node] then
            best[here.node] = here.cost
            for _, node in ipairs(edges[here.node]) do
                queue:add({node = node, cost = here.cost + math.abs(node - here.node)})
            end
        end
    end
    for _, cost in pairs(best) do total = total + cost end
    return total
end

local function edit_distance()
    local a, b, above = "", "", {}
    for _ = 1, 110 do a, b = a .. string.char(64 + pick(4)), b .. string.char(64 + pick(4)) end
    for j = 1, #b + 1 do above[j] = j - 1 end
    for i = 1, #a do
        local row = {i}
        for j = 1, #b do
            local change = a:byte(i) == b:byte(j) and 0 or 1
            row[j + 1] = math.min(above[j] + change, above[j + 1] + 1, row[j] + 1)
        end
        above = row
    end
    return above[#b + 1]
end

local function queens(size, placed)
    if #placed == size then return 1 end
    local solutions = 0
    for column = 1, size do
        local is_safe = true
        for row = 1, #placed do
            local apart = placed[row] - column
            if apart == 0 or apart * apart == (#placed + 1 - row) * (#placed + 1 - row) then is_safe = false end
        end
        if is_safe then
            placed[#placed + 1] = column
            solutions = solutions + queens(size, placed)
            placed[#placed] = nil
        end
    end
    return solutions
end

local function settings()
    local length = 0
    for _ = 1, 1000 do
        local line = ("option_" .. string.char(96 + pick(26))):rep(pick(3)) .. " = on"
        local name, value = line:match("^([%w_]+)%s*=%s*(%a+)")
        length = length + #name:gsub("_", "-"):upper() + #value
    end
    return length
end

return shortest_paths() + edit_distance() + queens(7, {}) + settings()
