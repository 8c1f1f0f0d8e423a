-- Tables, methods, closures, strings and arithmetic. The benchmark puts a line that sets `seed` in front.
local function random(limit)
    seed = seed * 16807 % 2147483647
    return seed % limit
end

local Tree = {}
Tree.__index = Tree
function Tree.new(key) return setmetatable({ key = key }, Tree) end
function Tree:insert(key)
    local side = key < self.key and "left" or "right"
    if self[side] then self[side]:insert(key) else self[side] = Tree.new(key) end
end
function Tree:height()
    return 1 + math.max(self.left and self.left:height() or 0, self.right and self.right:height() or 0)
end
local function trees()
    local root = Tree.new(5000)
    for _ = 1, 2000 + random(1000) do root:insert(random(10000)) end
    return root:height()
end

local function words()
    local parts, counts, distinct = {}, {}, 0
    for i = 1, 2000 + random(2000) do
        local word = ""
        for _ = 0, random(4) do word = word .. string.char(97 + random(9)) end
        parts[i] = word
    end
    local text = table.concat(parts, " ")
    for word in text:gmatch("%a+") do counts[word] = (counts[word] or 0) + 1 end
    for word in pairs(counts) do distinct = distinct + word:byte(1) % 2 end
    return distinct + #text:gsub("([a-c]+)d%w*", "%1")
end

local function orders()
    local list, total = {}, 0
    for i = 1, 600 + random(600) do list[#list + 1] = { id = i, price = random(9000), tags = { i, i // 2 } } end
    table.sort(list, function(a, b) return a.price < b.price end)
    for _, order in ipairs(list) do total = total + order.price * #order.tags end
    return total
end

local function numbers()
    local composite, primes, area = {}, 0, 0.0
    for i = 1, 15000 + random(10000) do composite[i] = false end
    for i = 2, #composite do
        if not composite[i] then
            primes = (primes << 1 ~ i) & 0xffff
            for j = 2 * i, #composite, i do composite[j] = true end
        end
    end
    for x = 0, 1, 0.0001 do area = area + math.sqrt(math.abs(1 - x * x)) / 2 end
    return primes + math.floor(area)
end

return trees() + words() + orders() + numbers()
