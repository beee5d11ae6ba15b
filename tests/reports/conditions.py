"""For each panel that covers only some hits, the --where that gives `count` the same figures."""

WHERE = {
    **dict.fromkeys(["pages", "browsers", "systems", "devices"], "is_page_view"),
    "sources": "entry_source IS NOT NULL",
    "goals": "goal IS NOT NULL",
    "ai_visits": "entry_channel = 'AI assistant'",
    "providers": "provider IS NOT NULL",
    "campaigns": "utm_campaign IS NOT NULL",
    "referrers": "referrer_domain IS NOT NULL AND channel <> 'internal' AND COALESCE(bot_reason, 'agent') = 'agent'",
    "set_aside": "bot_reason <> 'agent'",
    "bots": "is_bot",
    **dict.fromkeys(["ai_bots", "ai_crawlers"], "bot_kind = 'AI crawler' AND COALESCE(is_verified, TRUE)"),
    "server_errors": "status BETWEEN 500 AND 599",
    "search_terms": "is_page_view AND search_terms IS NOT NULL AND channel = 'search'",
    "site_search": "is_page_view AND search_terms IS NOT NULL AND channel <> 'search'",
    "not_found": "status = 404",
    "broken_links": "status IN (404, 410) AND channel = 'internal' AND kind <> 'probe' "
    "AND (path <> referrer_path OR query IS NOT NULL)",
    "probes": "kind = 'probe'",
    "slow_routes": "duration_ms IS NOT NULL",
}
