"""The search engines, social sites, ad networks and AI assistants that are known by name."""

import numpy as np
import polars as pl

from logkin.base.text import on_distinct, only_where

COUNTRY = r"(?:com?\.)?[a-z]{2,3}"
# For each channel, its sources and patterns for their domains. A subdomain matches too, and the first match wins.
SOURCES = {
    "AI assistant": {
        "ChatGPT": r"chatgpt\.com|chat\.openai\.com",
        "Claude": r"claude\.ai",
        "Copilot": r"copilot\.microsoft\.com|copilot\.com|copilot\.cloud\.microsoft",
        "DeepSeek": r"deepseek\.com",
        "Duck.ai": r"duck\.ai",
        "Gemini": r"(?:gemini|bard|notebooklm)\.google\.com",
        "Grok": r"grok\.com",
        "Le Chat": r"chat\.mistral\.ai",
        "Meta AI": r"meta\.ai",
        "Perplexity": r"perplexity\.ai",
        "Phind": r"phind\.com",
        "Poe": r"poe\.com",
        "Qwen": r"qwen\.ai",
        "You.com": r"you\.com",
    },
    "paid": {
        "Google Ads": r"googleadservices\.com|doubleclick\.net|googlesyndication\.com",
        "Outbrain": r"paid\.outbrain\.com",
    },
    "search": {
        # Google, Yahoo and others also run mail, documents and forums, which are no searches.
        "Google": rf"^(?:www\.|encrypted\.|images\.|news\.|cse\.)?google\.{COUNTRY}",
        "Bing": r"bing\.com",
        "DuckDuckGo": r"duckduckgo\.com",
        "Yahoo": rf"search\.yahoo\.{COUNTRY}|^(?:www\.)?yahoo\.{COUNTRY}",
        "Baidu": r"^(?:www\.|m\.|wap\.|image\.)?baidu\.com",
        "Yandex": rf"^(?:www\.|m\.|images\.)?yandex\.{COUNTRY}|ya\.ru",
        "Brave": r"search\.brave\.com",
        "Ecosia": r"ecosia\.org",
        "Qwant": r"qwant\.com",
        "Startpage": r"startpage\.com",
        "Kagi": r"kagi\.com",
        "Mojeek": r"mojeek\.com",
        "Naver": r"search\.naver\.com",
        "Daum": r"search\.daum\.net",
        "Seznam": r"search\.seznam\.cz",
        "Sogou": r"sogou\.com|soso\.com",
        "360 Search": r"so\.com|so\.360\.cn",
        "Shenma": r"sm\.cn",
        "Ask": r"ask\.com",
        "AOL": r"search\.aol\.com",
    },
    "social": {
        "Facebook": r"facebook\.com|fb\.com|fb\.me|messenger\.com",
        "Instagram": r"instagram\.com",
        "Threads": r"threads\.(?:net|com)",
        "X": r"t\.co|x\.com|twitter\.com",
        "Bluesky": r"bsky\.app",
        "Mastodon": r"mastodon\.[a-z]+|mstdn\.[a-z]+|fosstodon\.org|hachyderm\.io",
        "LinkedIn": r"linkedin\.com|lnkd\.in",
        "Reddit": r"reddit\.com|redd\.it",
        "Hacker News": r"news\.ycombinator\.com",
        "Lobsters": r"lobste\.rs",
        "YouTube": r"youtube\.com|youtu\.be",
        "TikTok": r"tiktok\.com|douyin\.com",
        "Pinterest": rf"pinterest\.{COUNTRY}",
        "Tumblr": r"tumblr\.com",
        "Quora": r"quora\.com",
        "Snapchat": r"snapchat\.com",
        "Discord": r"discord\.com",
        "Telegram": r"t\.me|telegram\.org",
        "WhatsApp": r"whatsapp\.com|wa\.me",
        "VK": r"vk\.(?:com|ru)",
        "Weibo": r"weibo\.(?:com|cn)|t\.cn",
        "Zhihu": r"zhihu\.com",
        "Douban": r"douban\.com",
    },
}
# An Android app is the referrer android-app://PACKAGE/. These are well-known packages, and their domains.
APPS = {
    "com.google.android.googlequicksearchbox": "google.com",
    "com.google.android.gm": "mail.google.com",
    "com.slack": "slack.com",
    "com.google.android.youtube": "youtube.com",
    "com.google.android.apps.bard": "gemini.google.com",
    "com.microsoft.bing": "bing.com",
    "com.microsoft.copilot": "copilot.com",
    "com.duckduckgo.mobile.android": "duckduckgo.com",
    "com.baidu.searchbox": "baidu.com",
    "ru.yandex.searchplugin": "ya.ru",
    "com.openai.chatgpt": "chatgpt.com",
    "com.anthropic.claude": "claude.ai",
    "ai.perplexity.app.android": "perplexity.ai",
    "com.deepseek.chat": "deepseek.com",
    "com.facebook.katana": "facebook.com",
    "com.facebook.lite": "facebook.com",
    "com.facebook.orca": "messenger.com",
    "com.instagram.android": "instagram.com",
    "com.instagram.barcelona": "threads.net",
    "com.twitter.android": "x.com",
    "xyz.blueskyweb.app": "bsky.app",
    "org.joinmastodon.android": "mastodon.social",
    "com.linkedin.android": "linkedin.com",
    "com.reddit.frontpage": "reddit.com",
    "com.zhiliaoapp.musically": "tiktok.com",
    "com.pinterest": "pinterest.com",
    "com.tumblr": "tumblr.com",
    "com.quora.android": "quora.com",
    "com.snapchat.android": "snapchat.com",
    "com.discord": "discord.com",
    "org.telegram.messenger": "t.me",
    "org.telegram.messenger.web": "t.me",
    "com.whatsapp": "whatsapp.com",
    "com.vkontakte.android": "vk.com",
    "com.sina.weibo": "weibo.com",
    "com.zhihu.android": "zhihu.com",
}
NAMES = {name: rf"(?:^|\.)(?:{pattern})$" for sources in SOURCES.values() for name, pattern in sources.items()}
ASSISTANT_TAGS = {
    "chatgpt": "chatgpt.com",
    "openai": "chatgpt.com",
    "claude": "claude.ai",
    "copilot": "copilot.com",
    "gemini": "gemini.google.com",
    "perplexity": "perplexity.ai",
}
CHANNELS = {name: channel for channel, sources in SOURCES.items() for name in sources}


def _first_name(domains: pl.Series) -> pl.Series:
    """One pattern with a group for each name. A pattern for each would be more than Polars keeps compiled."""
    found = domains.str.extract_groups("|".join(f"^(?s:.*?)({pattern})" for pattern in NAMES.values())).struct.unnest()
    place = np.argmax([group.is_not_null().to_numpy() for group in found], axis=0)
    return pl.Series(list(NAMES)).gather(place)


def known_source(domains: pl.Series) -> pl.Series:
    def name(distinct: pl.Series) -> pl.Series:
        distinct = distinct.replace(APPS)
        known = distinct.str.contains("|".join(NAMES.values()))
        return only_where(distinct, known, _first_name)

    return on_distinct(domains, name) if domains.count() else domains
